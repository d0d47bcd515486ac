"""From `iam generate`'s options, or a table of them, to requests and the files that they go to."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from iam_cli.engine.errors import IamError
from iam_cli.engine.files import Outputs, is_folder, slug
from iam_cli.engine.formats.motion_files import check_exportable, load_motion
from iam_cli.engine.formats.table import Row, read_table
from iam_cli.engine.generation.request import Request, fresh_seed

MOST_CLIPS = 100_000
_TRUTH = dict.fromkeys(("1", "true", "yes", "y", "on", "x"), True) | dict.fromkeys(
    ("0", "false", "no", "n", "off"), False
)


@dataclass(frozen=True)
class Options:
    motion: str = ""
    identity: str = ""
    body: Path | None = None
    seconds: float | None = None
    seed: int | None = None
    count: int = 1
    steps: int | None = None
    guidance: float | None = None
    cleanup: bool = True
    name: str = ""


def _row_options(row: Row, shared: Options, folder: Path) -> Options:
    cells = row.cells
    if "image" in cells:
        raise IamError(f"{row.where}: this version cannot take an identity from an image. Empty that cell.")
    own: dict[str, Any] = {name: cells.get(name) for name in ("motion", "identity", "name")}
    own |= {name: row.number(name) for name in ("seconds", "guidance")}
    own |= {name: row.whole(name) for name in ("seed", "count", "steps")}
    if "body" in cells:
        own["body"] = beside if (beside := folder / cells["body"]).exists() else Path(cells["body"])
    for column in cells.keys() & {"cleanup", "no_cleanup"}:
        if (truth := _TRUTH.get(cells[column].lower())) is None:
            raise IamError(f"{row.where}: {column} is {cells[column]!r}; it must be true or false.")
        own["cleanup"] = truth == (column == "cleanup")
    return replace(shared, **{name: value for name, value in own.items() if value is not None})


def _rows(table: Path, shared: Options, warn: Callable[[str], None]) -> list[tuple[str, Options]]:
    rows = read_table(table, ["motion"])
    if unknown := {name for row in rows for name in row.cells} - {*vars(shared), "no_cleanup", "image", ""}:
        warn(f"{table}: these columns are not options of a clip, and are ignored: {', '.join(sorted(unknown))}.")
    return [(f"{row.where}: ", _row_options(row, shared, table.parent)) for row in rows]


def _file_stem(name: str, suffix: str) -> str:
    if re.search(r'[/\\<>:"|?*\x00-\x1f]', name) or not name.strip(".") or len(name.encode(errors="replace")) > 200:
        raise IamError(f"The name {name[:60]!r} cannot be a file name. Keep it short, with no slashes or the like.")
    return name.removesuffix(suffix)


def plan(
    shared: Options, table: Path | None, out: str | None, suffix: str, warn: Callable[[str], None]
) -> list[tuple[Request, Path]]:
    """Everything is checked here, so that nothing is written unless all of it can be."""
    to_file = out is not None and table is None and not is_folder(out)
    if table and out and not is_folder(out) and Path(out).suffix.lower() in (".npz", ".bvh", ".glb", ".npy"):
        raise IamError(f"With --batch, -o names a folder, and {out} looks like a file.")
    target = Path(out or "")
    folder, suffix = (target.parent, target.suffix) if to_file else (target, suffix)
    check_exportable(target if to_file else Path(f"clip{suffix}"))
    rows = _rows(table, shared, warn) if table else [("", shared)]
    if any(options.count < 1 for _, options in rows) or sum(options.count for _, options in rows) > MOST_CLIPS:
        raise IamError(f"--count must be at least 1, and a run makes at most {MOST_CLIPS:,} clips.")
    outputs = Outputs([table, *{options.body for _, options in rows}])
    betas_of = cache(lambda path: load_motion(path).betas)
    jobs: list[tuple[Request, Path | None]] = []
    for where, options in rows:
        try:
            body, seed = (
                betas_of(options.body) if options.body else None,
                fresh_seed() if options.seed is None else options.seed,
            )
            stem = target.stem if to_file else options.name and _file_stem(options.name, suffix)
            for index in range(options.count):
                same = {name: getattr(options, name) for name in ("seconds", "steps", "guidance", "cleanup")}
                request = Request(options.motion, options.identity, body, seed=seed + index, **same)
                number = f"-{index + 1}" * (options.count > 1)
                jobs.append((request, outputs.named(folder / f"{stem}{number}{suffix}") if stem else None))
        except IamError as error:
            raise IamError(f"{where}{error}") from error
    return [(request, path or outputs.fresh(folder / f"{slug(request.motion)}{suffix}")) for request, path in jobs]
