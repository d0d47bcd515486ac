"""The time and peak memory of `iam prepare` on a library with a captions table, and on many copies of it.

python benchmarks/prepare.py CMU_BVH captions.csv --copies 10
"""

import argparse
import csv
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import iam


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("captions", type=Path)
    parser.add_argument("--copies", type=int, default=1, help="Also prepare this many copies as one library.")
    parser.add_argument("--timings", action="store_true", help="Every tenth file only, which takes under a minute.")
    args = parser.parse_args()
    with args.captions.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    names = set(sorted({row["file"] for row in rows})[:: 10 if args.timings else 1])
    for copies in sorted({1, args.copies}):
        with TemporaryDirectory() as scratch:
            library, out = Path(scratch, "library"), Path(scratch, "dataset")
            library.mkdir()
            with (library / "captions.csv").open("w", encoding="utf-8", newline="") as file:
                table = csv.DictWriter(file, list(rows[0]))
                table.writeheader()
                for copy in range(copies):
                    (library / str(copy)).symlink_to(args.library.absolute())
                    table.writerows(row | {"file": f"{copy}/{row['file']}"} for row in rows if row["file"] in names)
            for label in ("prepare", "prepare again")[: 1 + (copies == 1)]:
                iam(f"{label}, {copies * len(names)} files", "prepare", library, "--straighten", "-o", out, repeats=1)
            print(f"on disk: {sum(path.stat().st_size for path in out.rglob('*')) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
