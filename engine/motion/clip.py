"""The clip type, and the changes to it that need no body."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Float

from iam_cli.engine.motion.curves import ramp, spline, trend
from iam_cli.engine.motion.rotations import FLOOR_PLANE, Array, Y, about, from_6d, heading, to_6d
from iam_cli.engine.motion.skeleton import MIRRORED, PELVIS

FPS = 30.0
FPS_RANGE = (1, 10_000)
BETAS = 10
FLIP = np.array([-1, 1, 1], np.float32)


@dataclass(frozen=True, eq=False)
class Clip:
    """Metres and seconds. Right-handed, Y up, floor at y = 0; the rest pose is a T-pose facing +Z."""

    root: Float[Array, "frames 3"]  # the pelvis
    rotations: Float[Array, "frames 22 3 3"]  # each relative to its parent joint
    betas: Float[Array, "10"]
    fps: float
    meta: Mapping[str, Any] = field(default_factory=dict)
    # The axis-angles of the file that it came from, so that those which nothing changed are written back bit for bit.
    stored: Float[Array, "stored_frames 22 3"] | None = None

    def __len__(self) -> int:
        return len(self.root)

    def __getitem__(self, frames: slice) -> "Clip":
        return replace(self, root=self.root[frames], rotations=self.rotations[frames])

    @property
    def seconds(self) -> float:
        return len(self) / self.fps


def mirror(clip: Clip) -> Clip:
    """Swap the body's left and right."""
    return replace(clip, root=clip.root * FLIP, rotations=clip.rotations[:, MIRRORED] * np.outer(FLIP, FLIP))


def facing_of(clip: Clip) -> Float[Array, "frames"]:
    """The pelvis's heading in radians, with no jump at a half turn."""
    return np.unwrap(heading(clip.rotations[:, PELVIS]).astype(float))


def turn(clip: Clip, angle: float) -> Clip:
    """Turn the whole clip about the vertical through the origin."""
    yaw = about(Y, angle)
    rotations = clip.rotations.copy()
    rotations[:, PELVIS] = yaw @ rotations[:, PELVIS]
    return replace(clip, root=clip.root @ yaw.T, rotations=rotations)


def turn_pelvis(clip: Clip, angles: Float[Array, "frames"]) -> Clip:
    """Turn each frame where it stands."""
    rotations = clip.rotations.copy()
    rotations[:, PELVIS] = about(Y, angles) @ rotations[:, PELVIS]
    return replace(clip, rotations=rotations)


def in_place(clip: Clip) -> Clip:
    """Take out the travel. The pelvis keeps its height, its turns, and its sway from step to step."""
    places = clip.root * FLOOR_PLANE
    away = places - np.linspace(places[0], places[-1], len(clip))
    # A figure that only shifts its weight has not gone anywhere, and its feet should stay put.
    away -= trend(away, 0.25 * clip.fps) * ramp(np.abs(away).max(), 0.04, 0.08)
    return replace(clip, root=(clip.root - places + away).astype(np.float32))


def at_origin(clip: Clip) -> Clip:
    """Start over the origin, facing +Z."""
    moved = replace(clip, root=clip.root - clip.root[0] * FLOOR_PLANE)
    return turn(moved, -float(heading(clip.rotations[0, PELVIS])))


def sample(clip: Clip, times: Float[Array, "frames"], fps: float) -> Clip:
    """The poses at `times`, to be played at `fps`."""
    frames = times * clip.fps
    return replace(
        clip, root=spline(clip.root, frames), rotations=from_6d(spline(to_6d(clip.rotations), frames)), fps=fps
    )


def resample(clip: Clip, fps: float) -> Clip:
    """The same motion at another frame rate."""
    if fps == clip.fps:
        return clip
    return sample(clip, np.arange(int((len(clip) - 1) / clip.fps * fps + 1e-4) + 1) / fps, fps)
