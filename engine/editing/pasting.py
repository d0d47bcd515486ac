"""The insert pasted into the base and cross-faded: the paper's combined motion. All at 30 fps."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from iam_cli.engine.body.model import pose, skeleton_of
from iam_cli.engine.editing.highlights import AIRBORNE, flight
from iam_cli.engine.editing.joints import ALL
from iam_cli.engine.editing.request import Edit
from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.clip import FPS, Clip, turn_pelvis
from iam_cli.engine.motion.curves import ramp, smooth, steps
from iam_cli.engine.motion.rotations import FLOOR_PLANE, Array, Y, about, blend, rotate
from iam_cli.engine.preparation.signals import signals_of


def yaw_of(clip: Clip) -> Float[Array, "frames"]:
    """The pelvis's twist about the vertical. Unlike the heading, it does not flip when the body bends past level."""
    pelvis = clip.rotations[:, sk.PELVIS].astype(float)
    return np.unwrap(np.arctan2(pelvis[:, 0, 2] - pelvis[:, 2, 0], pelvis[:, 0, 0] + pelvis[:, 2, 2]))


def _parts(clip: Clip) -> tuple[Array, Array, Array, Array]:
    """Without place or yaw: the rotations, the height, the step along the floor and the turn of each frame."""
    yaw = yaw_of(clip)
    moves = rotate(about(Y, -yaw), steps(clip.root) * FLOOR_PLANE)
    moves[0] = moves[min(1, len(clip) - 1)]
    return turn_pelvis(clip, -yaw).rotations, clip.root[:, 1], moves, steps(yaw)


def _mixed(base: Clip, old: tuple[Array, ...], new: tuple[Array, ...], share: Array, turns: Array) -> Clip:
    yaw = yaw_of(base)[0] + np.cumsum(turns) - turns[0]
    moves = rotate(about(Y, yaw), old[2] + share[:, None] * (new[2] - old[2]))
    path = base.root[0] * FLOOR_PLANE + np.cumsum(moves, 0, dtype=float) - moves[0]
    root = (path + (old[1] + share * (new[1] - old[1]))[:, None] * Y).astype(np.float32)
    return turn_pelvis(replace(base, root=root, rotations=blend(old[0], new[0], share[:, None])), yaw)


def between(base: Clip, edited: Clip, strength: float) -> Clip:
    """Part of the way from one clip to another of its length."""
    old, new = _parts(base), _parts(edited)
    return _mixed(base, old, new, np.full(len(base), strength, np.float32), old[3] + strength * (new[3] - old[3]))


def paste(base: Clip, insert: Clip, lead: int, share: Float[Array, "frames"], edit: Edit) -> tuple[Clip, float]:
    """With the radians of the insert's turn that the cross-fades take back."""
    own = np.clip(np.arange(len(base)) - lead, 0, len(insert) - 1)
    old, new = _parts(base), tuple(part[own] for part in _parts(insert))
    turns = (1 - share) * old[3] + steps(yaw_of(insert)[own])
    if len(insert) == 1:
        # One pose has no travel of its own, and in the air it rides on the base's arc.
        height = float(insert.root[0, 1])
        if (air := flight(signals_of(base[lead : lead + 1]))[0]) > AIRBORNE:
            height = max(old[1][lead], height + min(air, 2 * AIRBORNE))
        new, turns = (new[0], old[1] + height - old[1][lead], old[2]), old[3]
    fades, undone = share * (1 - share), 0.0
    if edit.keep_heading and share[-1] == 0 and sk.PELVIS in edit.joints:
        undone, fades[0] = float(np.angle(np.exp(1j * (turns[1:].sum() - old[3].sum())))), 0
        turns = turns - undone * fades / fades.sum()
    pasted = _mixed(base, old, new, share, turns)
    if edit.joints == ALL:
        return pasted, undone
    rotations, joints = base.rotations.copy(), list(edit.joints)
    rotations[:, joints] = pasted.rotations[:, joints]
    return replace(pasted if sk.PELVIS in joints else base, rotations=rotations), undone


def heights_of(clip: Clip) -> Float[Array, "frames 22"]:
    return sk.clearances(*pose(clip), skeleton_of(clip.betas))


def on_its_feet(clip: Clip, gap: Float[Array, "frames"]) -> Clip:
    """The root that goes with these rotations: `gap` over the floor, and travelling so that the lower foot holds."""
    heights = heights_of(clip)
    bearing = ramp(heights[:, sk.ANKLES] - heights.min(1, keepdims=True), 0.04, 0.0) * ramp(gap, 0.05, 0.02)[:, None]
    slip = (steps(pose(clip)[0][:, sk.TOES]) * bearing[..., None]).sum(1) * FLOOR_PLANE
    shared = smooth(slip, 0.08 * FPS) / (smooth(bearing.sum(1), 0.08 * FPS)[:, None] + 0.01)
    return replace(clip, root=clip.root - np.cumsum(shared, 0) + smooth(gap - heights.min(1), 0.04 * FPS)[:, None] * Y)
