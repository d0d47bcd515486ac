"""The same performance by another body: strides, pace, stance and arm carriage all follow the body."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from iam_cli.engine.body.model import pose, skeleton_of
from iam_cli.engine.body.trunk import Trunk, trunk_of
from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.cleanup import SWING_HEIGHT
from iam_cli.engine.motion.clip import Clip, sample
from iam_cli.engine.motion.curves import envelope, ramp, rates, smooth
from iam_cli.engine.motion.limbs import ARMS, LEGS, reach
from iam_cli.engine.motion.rotations import FLOOR_PLANE, Array, X, Y, about, between, length, rotate, unit

YOUNG = 30.0
# Comfortable walking speed by age, as a share of a young adult's. It falls by about 30% by the mid-eighties.
_AGES, _SPEEDS = (55, 65, 75, 85, 95), (1.0, 0.95, 0.87, 0.71, 0.62)


def _vigour(age: float) -> float:
    return float(np.interp(age, _AGES, _SPEEDS))


def time_scale(source: Float[Array, "10"], target: Float[Array, "10"], age: float = YOUNG) -> float:
    """How much longer the target takes: the root of leg length (equal Froude number), and a third of age's slowing."""
    return (skeleton_of(target).leg_length / skeleton_of(source).leg_length) ** 0.5 * _vigour(age) ** (-1 / 3)


def fit_to_body(clip: Clip, betas: Float[Array, "10"], age: float = YOUNG) -> Clip:
    """Retime `clip` for a body and an age, then fit its poses."""
    stretch = time_scale(clip.betas, betas, age)
    times = np.arange(max(1, round(len(clip) * stretch))) / clip.fps / stretch
    return fit_poses(sample(clip, times, clip.fps), betas, age)


def fit_poses(clip: Clip, betas: Float[Array, "10"], age: float = YOUNG) -> Clip:
    """Frame for frame: planted feet stay planted, and arms stay out of the trunk."""
    source, target = skeleton_of(clip.betas), skeleton_of(betas)
    old_trunk, trunk = trunk_of(clip.betas), trunk_of(betas)
    old_positions, old_orientations = pose(clip)
    size, stride = target.leg_length / source.leg_length, _vigour(age) ** (2 / 3)
    scale = size * (Y + stride * FLOOR_PLANE)

    def scaled(points: Array, old_rest: Array, rest: Array) -> Array:
        return points * scale + (rest[..., 1:2] - size * old_rest[..., 1:2]) * Y

    rotations = clip.rotations.copy()
    stoop = 0.3 * (1 - _vigour(age))
    rotations[:, sk.SPINE] = rotations[:, sk.SPINE] @ about(X, stoop * np.array([0.3, 0.7, 1.0]))
    rotations[:, sk.HEAD] = rotations[:, sk.HEAD] @ about(X, -1.3 * stoop)
    root = scaled(clip.root, source.rest[sk.PELVIS], target.rest[sk.PELVIS])
    positions, orientations = sk.forward(root, rotations, target.offsets)

    # The ball of the foot is what stays put. Thick thighs move it outward along the foot's own side axis,
    # which does not change during a plant.
    feet = old_orientations[:, sk.ANKLES]
    wider = 0.6 * float(trunk.half_width[1] - size * old_trunk.half_width[1]) + 0.09 * size * (1 - stride)
    balls = scaled(old_positions[:, sk.TOES], source.rest[sk.TOES], target.rest[sk.TOES])
    # A short leg's swinging foot needs as much room over the floor as any other, or it drags.
    old_low, low = source.rest[sk.TOES, 1], target.rest[sk.TOES, 1]
    raised = np.minimum((old_positions[:, sk.TOES, 1] - old_low) / (SWING_HEIGHT - old_low), 1)
    balls[..., 1] = np.maximum(balls[..., 1], low + raised * (SWING_HEIGHT - low))
    balls += max(wider, -0.01) * sk.SIDES[:, None] * feet[..., 0] * FLOOR_PLANE
    ankles = balls - rotate(feet, target.offsets[sk.TOES] * Y + source.offsets[sk.TOES] * scale * FLOOR_PLANE)
    rotations = reach(rotations, positions, orientations, LEGS, ankles)

    old_gaps = old_trunk.gaps(old_positions[:, sk.WRISTS], old_positions, old_orientations)[0] - old_trunk.wrist_radius
    wrists = _hand_targets(old_positions, old_gaps * size, positions, orientations, trunk, size, clip.fps)
    rotations = reach(rotations, positions, orientations, ARMS, wrists)
    return _clear_elbows(replace(clip, root=root, rotations=rotations, betas=betas), trunk)


def _hand_targets(
    old: Array, old_gaps: Array, positions: Array, orientations: Array, trunk: Trunk, size: float, fps: float
) -> Array:
    """Hands that touched the trunk, the head or each other still do; no hand ends up inside the trunk."""
    wrists, old_wrists = positions[:, sk.WRISTS], old[:, sk.WRISTS]
    gaps, away = trunk.gaps(wrists, positions, orientations)
    gaps -= trunk.wrist_radius
    resting = ramp(length(rates(old_wrists - old[:, :1], fps)), 0.5, 0.2)
    kept = (np.maximum(old_gaps, 0) - gaps) * ramp(old_gaps, 0.15, 0.03)
    push = np.maximum(np.where(kept > 0, kept, kept * resting), -gaps)
    moves = away * np.clip(push, -0.05, 0.2)[..., None]
    for old_anchor, anchor, near in (
        (old[:, [sk.HEAD]], positions[:, [sk.HEAD]], 0.25),
        (old_wrists.mean(1, keepdims=True), (wrists + moves).mean(1, keepdims=True), 0.12),
    ):
        offset = old_wrists - old_anchor
        moves += (anchor + offset * size - wrists - moves) * ramp(length(offset), 1.6 * near, near)[..., None]
    return wrists + smooth(moves, 0.06 * fps)


def clear_arms(clip: Clip) -> Clip:
    """Move hands and elbows out of the clip's own trunk."""
    trunk, (positions, orientations) = trunk_of(clip.betas), pose(clip)
    gaps, away = trunk.gaps(positions[:, sk.WRISTS], positions, orientations)
    moves = smooth(away * np.clip(trunk.wrist_radius - gaps, 0, 0.1)[..., None], 0.08 * clip.fps)
    rotations = reach(clip.rotations, positions, orientations, ARMS, positions[:, sk.WRISTS] + moves)
    return _clear_elbows(replace(clip, rotations=rotations), trunk)


def _clear_elbows(clip: Clip, trunk: Trunk) -> Clip:
    """Swing each whole arm out from the shoulder until its elbow clears the trunk."""
    positions, orientations = pose(clip)
    arms = positions[:, sk.ELBOWS] - positions[:, sk.SHOULDERS]
    gaps, away = trunk.gaps(positions[:, sk.ELBOWS], positions, orientations)
    sideways = sk.SIDES[:, None] * orientations[:, None, sk.CHEST, :, 0]
    push = envelope(np.clip(trunk.elbow_radius - gaps, 0, 0.15), 0.07 * clip.fps)
    swing = between(arms, arms + 1.15 * push[..., None] * unit(away + 0.5 * sideways))
    rotations = clip.rotations.copy()
    rotations[:, sk.SHOULDERS] = orientations[:, sk.COLLARS].mT @ swing @ orientations[:, sk.SHOULDERS]
    return replace(clip, rotations=rotations)
