"""What is known of a clip before it is made: how the denoiser is told, and how its result is made to agree.

Directing and editing share this one type. `Generator.complete` samples under it and returns a clip that meets it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from iam_cli.engine.body.fitting import clear_arms
from iam_cli.engine.body.model import pose, skeleton_of
from iam_cli.engine.motion import features as ft
from iam_cli.engine.motion.cleanup import clean_up
from iam_cli.engine.motion.clip import FPS, Clip, facing_of
from iam_cli.engine.motion.curves import smooth, spread, steps
from iam_cli.engine.motion.rotations import (
    FLOOR_PLANE,
    IDENTITY,
    Array,
    Y,
    about,
    from_axis_angle,
    rotate,
    to_axis_angle,
)
from iam_cli.engine.motion.skeleton import JOINTS, PELVIS, clearances

_FADE = 0.14 * FPS  # a correction is down to a tenth after four times this many frames


@dataclass(frozen=True, eq=False)
class Constraint:
    """For one body, at 30 fps. Start from `Constraint.free`. A value counts only where its mask is true."""

    values: Clip  # with the heading taken out of the pelvis
    facing: Float[Array, "frames"]
    posed: Bool[Array, "frames 22"]  # a joint's rotation; for the pelvis, its tilt and height
    placed: Bool[Array, "frames"]  # where the pelvis is over the floor
    faced: Bool[Array, "frames"]
    anchored: bool = True  # if not, each placed stretch but the first goes wherever the motion before it leads

    @classmethod
    def free(cls, frames: int, betas: Float[Array, "10"], anchored: bool = True) -> "Constraint":
        """Nothing is known but the length and the body."""
        rest = Clip(np.zeros((frames, 3), np.float32), np.broadcast_to(IDENTITY, (frames, JOINTS, 3, 3)), betas, FPS)
        never = np.zeros(frames, bool)
        return cls(rest, np.zeros(frames), np.zeros((frames, JOINTS), bool), never, never, anchored)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, frames: slice) -> "Constraint":
        parts = {name: getattr(self, name)[frames] for name in ("values", "facing", "posed", "placed", "faced")}
        return replace(self, **parts)

    def with_frames(
        self, start: int, clip: Clip, joints: Sequence[int] = range(JOINTS), route: bool = True
    ) -> "Constraint":
        """These joints of `clip`, which has this body, from frame `start` on; with `route`, its place and heading."""
        span, facing = slice(start, start + len(clip)), facing_of(clip)
        root, rotations, posed = self.values.root.copy(), self.values.rotations.copy(), self.posed.copy()
        joints = list(joints)
        rotations[span, joints], posed[span, joints] = turn_pelvis(clip, -facing).rotations[:, joints], True
        if PELVIS in joints:
            root[span, 1] = clip.root[:, 1]
        known = replace(self, values=replace(self.values, root=root, rotations=rotations), posed=posed)
        return known.with_route(start, clip.root, facing) if route else known

    def with_pose(self, frame: int, key: Clip) -> "Constraint":
        """The first frame of `key`, on this body and as far off the floor, wherever the figure is by then."""
        key, own = key[:1], replace(key[:1], betas=self.values.betas)
        old, new = (clearances(*pose(clip), skeleton_of(clip.betas)).min() for clip in (key, own))
        return self.with_frames(frame, replace(own, root=own.root + (old - new) * Y), route=False)

    def with_route(self, start: int, places: Float[Array, "frames 3"], facing: Float[Array, "frames"]) -> "Constraint":
        """The pelvis goes over `places`, turned `facing` radians to the left of +Z."""
        span = slice(start, start + len(places))
        root, angles, placed, faced = (a.copy() for a in (self.values.root, self.facing, self.placed, self.faced))
        root[span, ::2], angles[span], placed[span], faced[span] = places[:, ::2], facing, True, True
        return replace(self, values=replace(self.values, root=root), facing=angles, placed=placed, faced=faced)

    def channels(self) -> tuple[Float[Array, "frames 272"], Bool[Array, "frames 272"]]:
        """The features that the denoiser is given, and which of them are known."""
        features = ft.encode(turn_pelvis(self.values, self.facing), skeleton_of(self.values.betas))
        mask = np.zeros(features.shape, bool)
        mask[:, ft.TRAVEL] = _since_before(self.placed & self.faced)[:, None]
        mask[:, ft.TURN] = _since_before(self.faced)[:, None]
        for block, known in (
            (ft.POSITIONS, self.posed),
            (ft.VELOCITIES, _since_before(self.posed)),
            (ft.ROTATIONS, self.posed),
        ):
            mask[:, ft.joint_channels(block)] = known[..., None]
        return features, mask


def turn_pelvis(clip: Clip, angles: Float[Array, "frames"]) -> Clip:
    """Turn each frame where it stands."""
    rotations = clip.rotations.copy()
    rotations[:, PELVIS] = about(Y, angles) @ rotations[:, PELVIS]
    return replace(clip, rotations=rotations)


def _since_before(known: Array) -> Array:
    """Whether the change from the frame before is known. In the first frame it is zero, as in training."""
    before = known[1:2] if len(known) > 1 else known
    return known & np.concatenate([before, known[:-1]])


def _bridged(misses: Array, known: Bool[Array, "frames"]) -> Array:
    """A miss that builds up over time is made good evenly between known frames, and held outside them."""
    frames = np.flatnonzero(known)
    columns = misses.reshape(len(misses), -1)[frames].T
    even = np.stack([np.interp(np.arange(len(known)), frames, column) for column in columns], -1).reshape(misses.shape)
    even = smooth(even, _FADE)
    return even + spread(misses - even, known, _FADE)


def _on_route(clip: Clip, constraint: Constraint) -> Clip:
    if constraint.faced.any():
        misses = constraint.facing - facing_of(clip)
        misses[constraint.faced] = np.unwrap(misses[constraint.faced])
        angles = _bridged(misses, constraint.faced)
        # The steps turn with the body, or the feet would slide sideways.
        root = clip.root[0] + np.cumsum(rotate(about(Y, angles), steps(clip.root)), 0, dtype=float)
        clip = turn_pelvis(replace(clip, root=root.astype(np.float32)), angles)
    if not (placed := constraint.placed).any():
        return clip
    misses = (constraint.values.root - clip.root) * FLOOR_PLANE
    if not constraint.anchored:
        gained = steps(misses) * _since_before(placed)[:, None]
        misses = np.cumsum(gained, 0) + misses[placed.argmax()]
    return replace(clip, root=(clip.root + _bridged(misses, placed)).astype(np.float32))


def _posed(clip: Clip, constraint: Constraint) -> Clip:
    if not constraint.posed.any():
        return clip
    facing, posed, wanted = facing_of(clip), constraint.posed, constraint.values
    rotations, some = turn_pelvis(clip, -facing).rotations, posed.any(1)
    misses = np.zeros((len(clip), JOINTS, 3), np.float32)
    misses[some] = to_axis_angle(rotations[some].mT @ wanted.rotations[some])
    for known in {column.tobytes(): column for column in posed.T}.values():
        joints = (known == posed.T).all(1)
        misses[:, joints] = spread(misses[:, joints], known, _FADE)
    rise = spread(wanted.root[:, 1] - clip.root[:, 1], posed[:, PELVIS], _FADE)
    moved = replace(clip, root=clip.root + rise[:, None] * Y, rotations=rotations @ from_axis_angle(misses))
    return turn_pelvis(moved, facing)


def meet(clip: Clip, constraint: Constraint) -> Clip:
    """`clip`, changed to have every known value. The changes fade into the free frames with no jump in speed."""
    return _posed(_on_route(clip, constraint), constraint)


def finish(clip: Clip, constraint: Constraint, cleanup: bool = True) -> Clip:
    """Meet the constraint and clean up. Clean-up moves known frames a little too, so they are then met again."""
    clip = meet(clip, constraint)
    if not cleanup:
        return clip
    keep_travel = constraint.anchored and bool(constraint.placed[-1])
    return meet(clean_up(clear_arms(clip), skeleton_of(clip.betas), keep_travel), constraint)
