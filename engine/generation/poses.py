"""One pose, from a photo, a moment of any clip or video, or a typed file of joint angles."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from iam_cli.engine.errors import IamError
from iam_cli.engine.formats.motion_files import load_motion
from iam_cli.engine.formats.pose_json import read_pose
from iam_cli.engine.motion.clip import FPS, Clip, at_origin, sample
from iam_cli.engine.progress import Progress, silent


def split_moment(text: str) -> tuple[Path, float | None]:
    """The file and the seconds in `kick.npz@1.2`. A file whose own name holds an @ is left whole."""
    name, _, moment = text.rpartition("@")
    if not name or os.path.exists(text) or not os.path.exists(name):
        return Path(name if name and moment.replace(".", "").isdigit() and not os.path.exists(text) else text), None
    try:
        return Path(name), float(moment.strip().removesuffix("s").replace(",", "."))
    except ValueError as error:
        raise IamError(f"{moment!r} is not a time. Give seconds after the @, as in {name}@1.2.") from error


def load_pose(
    text: str, *, person: int | None = None, warn: Callable[[str], None] = lambda _: None, progress: Progress = silent
) -> Clip:
    """A clip of one frame, over the origin and facing +Z, on the source's own body and at its height off the floor."""
    path, moment = split_moment(text)
    clip = read_pose(path) if path.suffix.lower() == ".json" else load_motion(path)
    if moment is None and len(clip) > 1:
        raise IamError(f"{path} is {clip.seconds:.1f} s of motion. Say which moment is the pose, as in {path}@0.5.")
    if moment is not None and not 0 <= moment <= clip.seconds:
        raise IamError(f"{moment:g} s is outside {path}. Give a time from 0 to {clip.seconds:.2f} after the @.")
    return at_origin(sample(clip, np.array([moment or 0.0]), FPS))
