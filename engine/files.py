"""Atomic writes, output names and the paths of bundled files."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from iam_cli.engine.errors import IamError


def bundled(name: str) -> Path:
    """A file that ships in `checkpoints/`."""
    import iam_cli

    return Path(iam_cli.__file__).parent / "checkpoints" / name


@contextmanager
def _draft_folder(path: Path) -> Iterator[Path]:
    try:
        if path.is_dir():
            raise IamError(f"Cannot write {path}: it is a folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        # Beside the target, because a rename is atomic only within one file system.
        with TemporaryDirectory(dir=path.parent, prefix=".iam-") as folder:
            yield Path(folder)
    except OSError as error:
        reason = "part of that path is a file" if isinstance(error, FileExistsError) else error.strerror or error
        raise IamError(f"Cannot write {path}: {reason}.") from error


def check_writable(path: Path) -> None:
    """Fail now, rather than after the work whose result goes to `path`."""
    with _draft_folder(path):
        pass


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft to write. An interrupted run leaves the old file or the new one, never half of either."""
    with _draft_folder(path) as folder:
        draft = folder / f"draft{path.suffix}"
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        os.replace(draft, path)


@contextmanager
def reading(path: Path, what: str, *damage: type[Exception]) -> Iterator[None]:
    """Report a missing file, or any of the `damage` that its parser raises, as one line."""
    try:
        yield
    except damage as error:
        raise IamError(f"{path} is damaged or is not {what}.") from error
    except OSError as error:
        reason = "it is a folder" if path.is_dir() else "no such file" if not path.exists() else error.strerror or error
        raise IamError(f"Cannot read {path}: {reason}.") from error


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise IamError(f"{path} is not UTF-8 text. If it is text, save it again as UTF-8.") from error


def slug(text: str) -> str:
    """A short file name that is safe in any shell."""
    return "-".join(re.findall(r"\w+", text.lower()))[:48].strip("-") or "clip"


def free_path(path: Path, reserved: Collection[Path] = ()) -> Path:
    """`path`, with a numeric suffix if it exists or is among `reserved`."""
    names = (path if n == 1 else path.with_stem(f"{path.stem}-{n}") for n in count(1))
    return next(name for name in names if name not in reserved and not os.path.lexists(name))
