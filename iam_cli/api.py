"""The Python API. Torch is imported by the first call that needs a model, and models then stay loaded."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from iam_cli.engine.body.model import joints_of
from iam_cli.engine.errors import IamError
from iam_cli.engine.files import WEIGHTS_FILE
from iam_cli.engine.formats.motion_files import load_motion, save_motion
from iam_cli.engine.generation.direction import Target, Waypoint
from iam_cli.engine.generation.direction_files import limb_named
from iam_cli.engine.generation.options import Model, Options, Reader
from iam_cli.engine.motion import clip as clips
from iam_cli.engine.motion.clip import Clip

if TYPE_CHECKING:
    from iam_cli.engine.generation.generator import Generator

__all__ = ["Clip", "IamError", "generate", "joints_of", "load", "save"]

File = str | os.PathLike[str]


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


@lru_cache(maxsize=4)
def _loaded(model: Model, version: int) -> "Generator":
    from iam_cli.engine.generation.generator import Generator

    return Generator(*model)


def _generator(model: Model) -> "Generator":
    """A checkpoint that was written again since the last call is read again."""
    files = [model.checkpoint, model.checkpoint / WEIGHTS_FILE] if model.checkpoint else []
    return _loaded(model, sum(file.stat().st_mtime_ns for file in files if file.is_file()))


def _file(name: File | None) -> Path | None:
    return None if name is None else Path(name)


def _numbers(values: object, what: str, *shapes: tuple[int, ...]) -> np.ndarray:
    """`shapes` are those allowed after the first axis."""
    try:
        if (array := np.array(values, float)).size and array.ndim and array.shape[1:] in shapes:
            return array
    except (ValueError, TypeError):
        pass
    raise IamError(f"{what}.")


def _waypoints(path: File | ArrayLike | None) -> Path | list[Waypoint] | None:
    if path is None or isinstance(path, str | os.PathLike):
        return _file(path)
    rows = _numbers(path, "A path is a file, or rows of (x, z) or of (x, z, seconds)", (2,), (3,)).tolist()
    return [Waypoint(x, z, at[0] if at else None, f"Point {index}: ") for index, (x, z, *at) in enumerate(rows)]


def generate(
    motion: str | Sequence[str] = "",
    identity: str = "",
    *,
    image: File | None = None,
    body: Clip | File | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    timeline: File | None = None,
    keyframes: Mapping[float, Clip | File] | None = None,
    targets: Iterable[tuple[float, str, ArrayLike]] = (),
    path: File | ArrayLike | None = None,
    speed: float | None = None,
    loop: bool = False,
    best_of: int = 1,
    steps: int | None = None,
    guidance: float | None = None,
    cleanup: bool = True,
    backbone: Literal["diffusion", "rvq"] | None = None,
    checkpoint: File | None = None,
    device: str = "auto",
) -> Clip:
    """Make a person and their motion, as `iam generate` does. Several prompts in `motion` make a sequence.

    `keyframes` maps seconds to a pose: a clip, whose first frame counts, or a file such as "kick.npz@1.2". A target is
    (seconds, limb, (x, y, z)). `path` is a table, or rows of (x, z) or of (x, z, seconds).
    """
    first, *then = [motion] if isinstance(motion, str) else motion or [""]
    poses = [(at, pose if isinstance(pose, Clip) else os.fspath(pose)) for at, pose in (keyframes or {}).items()]
    aims = [
        Target(at, limb_named(limb), _numbers([point], "A target's point is (x, y, z)", (3,))[0])
        for at, limb, point in targets
    ]
    options = Options(
        first, identity, body if isinstance(body, Clip) else _file(body), seconds, None if seed is None else int(seed),
        steps=steps, guidance=guidance, cleanup=cleanup, then=then, timeline=_file(timeline), keyframe=poses,
        target=aims, path=_waypoints(path), speed=speed, loop=loop, backbone=backbone, checkpoint=_file(checkpoint),
        device=device, image=_file(image), best_of=best_of,
    )  # fmt: skip
    requests = Reader(_warn).requests(options)
    return next(_generator(options.model).generate(requests, _warn))


def load(file: File) -> Clip:
    """Read any motion file that `iam convert` reads."""
    return load_motion(Path(file))


def save(
    clip: Clip,
    file: File,
    *,
    to: Literal["smpl", "272", "263", "joints"] | None = None,
    fps: float | None = None,
    in_place: bool = False,
) -> Path:
    """Write a clip in the format that the extension and `to` pick, replacing any file of that name atomically."""
    save_motion(Path(file), clips.in_place(clip) if in_place else clip, to, fps)
    return Path(file)
