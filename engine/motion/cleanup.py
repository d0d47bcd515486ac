"""Foot clean-up: find contacts, put the body on the floor, pin planted feet and clear swinging ones.

Contact is a weight from 0 to 1, never a yes or no, so no frame pops and a tiny change of input stays tiny.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float

from iam_cli.engine.motion.clip import Clip
from iam_cli.engine.motion.curves import envelope, peaks, ramp, rates, settle, smooth, spread, steps
from iam_cli.engine.motion.limbs import LEGS, limit_hinges, reach
from iam_cli.engine.motion.rotations import (
    FLOOR_PLANE,
    Array,
    X,
    Y,
    about,
    between,
    blend,
    continuous,
    dot,
    from_quaternion,
    length,
    rotate,
    to_quaternion,
    unit,
)
from iam_cli.engine.motion.skeleton import (
    ANKLES,
    ELBOWS,
    HIPS,
    JOINTS,
    KNEES,
    TOES,
    WRISTS,
    Skeleton,
    clearances,
    forward,
)

Filter = Callable[[Array], Array]
_LONGEST_STRIDE = 0.4  # as a share more than its own
SWING_HEIGHT = 0.056  # of the ball of a foot in mid-swing, in metres
_WRIST_HEIGHT = 0.04  # above the floor, with the hand flat on it
_QUICKEST_TURN = np.array([15] + [27] * (JOINTS - 1), np.float32)  # radians a second: the pelvis, then the rest
_ABOVE_FEET = [joint for joint in range(JOINTS) if joint not in KNEES + ANKLES + TOES]


def clean_up(
    clip: Clip,
    skeleton: Skeleton,
    kept: Bool[Array, "frames"] | None = None,
    steer: Callable[[Array], Array] = lambda root: root,
) -> Clip:
    """The same motion with soles that neither slide, sink nor hover, and hinges within their limits.

    In `kept` frames the feet stay about where they are. `steer` turns the pelvis's own path into the one that it must
    take, and the strides change to suit.
    """
    rotations = limit_hinges(_ease_snaps(clip.rotations, clip.fps), skeleton.offsets)
    if len(clip) < 3:
        return replace(clip, root=steer(clip.root), rotations=rotations)
    fps, kept = clip.fps, np.zeros(len(clip), bool) if kept is None else kept

    free = ramp(smooth(kept.astype(np.float32), 0.04 * fps), 0.3, 0.0)[:, None]  # 0 in kept frames, soon 1 beside them
    lone = isolated(kept)

    def spared(change: Array, frames: Array = kept) -> Array:
        return change - spread(change, frames, 0.1 * fps) if frames.any() else change

    positions, orientations = forward(clip.root, rotations, skeleton.offsets)
    heights = clearances(positions, orientations, skeleton)
    planted = _contacts(positions[:, ANKLES], orientations[:, ANKLES], heights[:, ANKLES], clip, skeleton)

    heights[:, WRISTS] = positions[:, WRISTS, 1] - _WRIST_HEIGHT  # a hand on the floor bends back
    shift = spared(_floor_shift(heights, planted, fps))[:, None] * Y
    orientations[:, ANKLES] = _flatten(orientations[:, ANKLES], planted, fps, spared)
    sole = _sole_heights(orientations[:, ANKLES], skeleton)
    slip = _slip(positions[:, ANKLES], orientations[:, ANKLES], skeleton)
    grip = np.minimum(planted, np.roll(planted, 1, axis=0))
    # Slip that the planted feet share is a fault in the travel; the legs take up only the rest.
    shared = smooth((slip * grip[..., None]).sum(1), 0.1 * fps) / (smooth(grip.sum(1), 0.1 * fps)[:, None] + 0.1)
    shared = spared(shared, kept & ~lone)
    own = clip.root - np.cumsum(shared, 0) + shared[0]
    root = steer(own)
    strides = 0 * slip if root is own else spared(_strides(positions[:, ANKLES], clip.root, steps(root - own), fps))
    slip += steps(strides + (root - clip.root)[:, None])
    strides += (brakes := _brakes(slip, positions[:, TOES, 1], np.flatnonzero(lone), fps))
    positions = positions + (shift + root - clip.root)[:, None]
    targets = positions[:, ANKLES] + strides + _pins(slip + steps(brakes), grip, kept, fps)
    if kept.any():  # a foot that cannot stay planted and also be where a kept frame has it takes a step
        planted *= ramp(peaks(length(_slip(targets, orientations[:, ANKLES], skeleton)), 1) * fps, 0.45, 0.2)
    targets[..., 1] += _lifts(
        targets, orientations[:, ANKLES], targets[..., 1] + sole, planted, fps, skeleton, spared, free
    )

    def out_of_reach() -> Float[Array, "frames 2"]:
        return np.clip(length(targets - positions[:, HIPS]) - 0.997 * skeleton.leg_length, 0, 0.05) * planted

    # A foot left behind and out of reach rises onto its ball. For any other, the pelvis comes down.
    feet, ball = orientations[:, ANKLES], skeleton.offsets[TOES]
    behind = ramp(dot(positions[:, HIPS] - targets, unit(feet[..., 2] * FLOOR_PLANE)), 0.05, 0.2)
    orientations[:, ANKLES] = feet @ about(X, free * envelope(out_of_reach() * behind, 0.03 * fps) / ball[:, 2])
    targets += rotate(feet - orientations[:, ANKLES], ball)
    positions -= (free * envelope(out_of_reach().max(1, keepdims=True), 0.04 * fps))[..., None] * Y
    rotations = reach(rotations, positions, orientations, LEGS, targets)
    rotations[:, TOES] = _bend_toes(targets, orientations[:, ANKLES], skeleton)
    rotations[:, WRISTS] = orientations[:, ELBOWS].mT @ _bend_hands(positions, orientations, skeleton)
    return replace(clip, root=positions[:, 0].copy(), rotations=rotations)


def _ease_snaps(rotations: Float[Array, "frames 22 3 3"], fps: float) -> Float[Array, "frames 22 3 3"]:
    """Spread over more frames any turn that is quicker than the joint can make."""
    cosine = ((rotations[1:] * rotations[:-1]).sum((2, 3)) - 1) / 2
    share = ramp(np.arccos(np.clip(cosine, -1, 1)) * fps / _QUICKEST_TURN, 1.0, 1.6)
    if not share.any():
        return rotations
    return softened(rotations, np.concatenate([share[:1], share]), 0.09 * fps)


def softened(rotations: Float[Array, "frames 22 3 3"], share: Float[Array, "frames #22"], sigma: float) -> Array:
    """Blurred over `sigma` frames, in and about those that have a `share`."""
    share, quaternions = envelope(share, sigma * 8 / 9)[..., None], continuous(to_quaternion(rotations))
    return from_quaternion(quaternions + share * (smooth(quaternions, sigma) - quaternions))


def isolated(frames: Bool[Array, "frames"]) -> Bool[Array, "frames"]:
    """Those with no other beside them."""
    return frames & ~np.convolve(frames, [True, False, True], "same")


def _sole_heights(feet: Float[Array, "frames 2 3 3"], skeleton: Skeleton) -> Float[Array, "frames 2"]:
    """The lowest point of each foot, toes aside, relative to its ankle."""
    return (skeleton.hull[ANKLES] @ feet[:, :, 1].transpose(1, 2, 0)).min(1).T


def _slip(ankles: Array, feet: Array, skeleton: Skeleton) -> Float[Array, "frames 2 3"]:
    """How far the part of each sole that bears weight, heel or ball, moved along the floor since the frame before."""
    drop = skeleton.rest[ANKLES, 1:2] * Y
    heel, ball = ankles + rotate(feet, -drop), ankles + rotate(feet, skeleton.offsets[TOES] * FLOOR_PLANE - drop)
    on_heel = ramp(ball[..., 1] - heel[..., 1], 0.005, 0.03)[..., None]
    return (on_heel * steps(heel) + (1 - on_heel) * steps(ball)) * FLOOR_PLANE


def _contacts(ankles: Array, feet: Array, heights: Array, clip: Clip, skeleton: Skeleton) -> Float[Array, "frames 2"]:
    """A foot is planted when it is low, slow for the body's pace, and neither rising nor falling."""
    fps = clip.fps
    moved = length(_slip(ankles, feet, skeleton)) * fps
    moved[0] = moved[1]
    speed = np.minimum(moved, np.concatenate([moved[1:], moved[-1:]]))
    pace = smooth(length(rates(clip.root * FLOOR_PLANE, fps)), 0.15 * fps)[:, None]
    lower = heights.min(1, keepdims=True)
    floor = np.minimum(smooth(-peaks(-lower, 0.4 * fps), 0.2 * fps), 0.1)
    low = ramp(heights - floor, 0.075, 0.045) * ramp(heights - lower, 0.05, 0.025)
    slow = ramp(speed, 0.45 + 0.45 * pace, 0.25 + 0.3 * pace)
    # Someone who is not in the air stands on something: the slower foot holds, however much it slides.
    bearing = ramp(speed - speed[:, ::-1], 0.0, -0.15) * ramp(speed, 1.0 + 0.2 * pace, 0.7 + 0.2 * pace)
    rise = np.abs(steps(heights)) * fps
    level = ramp(np.minimum(rise, np.concatenate([rise[1:], rise[-1:]])), 0.6 + 0.1 * pace, 0.3 + 0.1 * pace)
    return low * level * np.maximum(slow, bearing)


def _floor_shift(heights: Float[Array, "frames 22"], planted: Array, fps: float) -> Float[Array, "frames"]:
    """How far to raise the whole body so that it stands on its planted feet and no other part is underground."""
    weight = planted.sum(1) + 1e-3
    wanted = -(heights[:, ANKLES] * planted).sum(1) / weight
    shift = settle(wanted, weight, np.zeros_like(weight), np.full_like(weight, (0.08 * fps) ** 2)).astype(np.float32)
    # Flesh gives a little, and shins are left out while the feet are down: their outline ends at the ankles.
    lowest = np.minimum(heights[:, _ABOVE_FEET].min(1), heights[:, KNEES].min(1) + 0.02) + 0.01
    # No jump lasts a second, so a gap that stays open that long is hovering.
    gap = np.minimum(lowest, heights[:, ANKLES].min(1)) + shift
    shift -= smooth(np.maximum(-peaks(-gap, 0.5 * fps), 0), 0.2 * fps)
    return shift + envelope(np.maximum(-lowest - shift, 0), 0.06 * fps)


def _flatten(
    feet: Float[Array, "frames 2 3 3"], planted: Array, fps: float, spared: Filter
) -> Float[Array, "frames 2 3 3"]:
    """Lay a planted sole flat where it is nearly so; a real heel strike or push-off keeps its tilt."""
    up = feet[..., 1]
    share = smooth(planted * ramp(up[..., 1], np.cos(0.35).item(), np.cos(0.12).item()), 0.04 * fps)
    return blend(feet, between(up, Y) @ feet, spared(share))


def _strides(ankles: Array, root: Array, drag: Array, fps: float) -> Float[Array, "frames 2 3"]:
    """Offsets that lengthen, shorten or slant each stride, for a pelvis that is moved `drag` farther a frame."""
    own = smooth(steps(root * FLOOR_PLANE), 0.25 * fps)
    pace = np.maximum(length(own), 0.3 / fps)[:, None]
    ahead = dot(ankles - root[:, None], (own / pace)[:, None])
    ahead -= smooth(ahead, 0.45 * fps)
    change = smooth(drag, 0.2 * fps) / pace
    change /= np.maximum(dot(change, unit(change + own / pace)) / _LONGEST_STRIDE, 1)[:, None]
    return ahead[..., None] * change[:, None]


def _brakes(slip: Array, heights: Float[Array, "frames 2"], keys: Array, fps: float) -> Float[Array, "frames 2 3"]:
    """Offsets that bring a foot gently to rest where a key pose has it on the floor."""
    since = np.arange(len(slip), dtype=np.float32)[:, None] - keys.astype(np.float32)
    moving = slip[keys] * ramp(heights[keys], 0.056, 0.045)[..., None]
    return -np.tensordot(since * np.exp(-0.5 * (since / (0.1 * fps)) ** 2), moving, 1)


def _pins(
    slip: Float[Array, "frames 2 3"], grip: Float[Array, "frames 2"], kept: Array, fps: float
) -> Float[Array, "frames 2 3"]:
    """Offsets that cancel each foot's slip while it grips, and fade while it is free."""
    offsets = np.zeros_like(slip)
    still, anchor = np.zeros(len(slip)), 1 + 1e9 * kept
    for side in range(2):
        hold, free = (8.0 * fps) ** 2 * grip[:, side] ** 8, (0.15 * fps) ** 2
        step = -(slip[:, side, 0] + 1j * slip[:, side, 2]) * hold / (hold + free)
        curve = settle(still, anchor, step, hold + free)
        # A foot that would be left far behind is anchored harder, and gives way slowly.
        curve = settle(still, anchor + (np.abs(curve) / 0.07) ** 6, step, hold + free)
        offsets[:, side, 0], offsets[:, side, 2] = curve.real, curve.imag
    return offsets


def _lifts(
    ankles: Array,
    feet: Array,
    soles: Array,
    planted: Array,
    fps: float,
    skeleton: Skeleton,
    spared: Filter,
    free: Array,
) -> Array:
    """How far to raise each ankle: a planted sole comes to the floor, and a moving one clears it."""
    balls = ankles + rotate(feet, skeleton.offsets[TOES])
    stiffness = np.full(len(soles), (0.04 * fps) ** 2)
    weights = 20 * planted**4 + 0.2
    wanted = -soles * (1 - 0.2 / weights)
    lifts = np.stack([settle(wanted[:, side], weights[:, side], 0 * stiffness, stiffness) for side in range(2)], 1)
    lifts = spared(lifts)
    swinging = smooth(ramp(length(rates(balls * FLOOR_PLANE, fps)), 0.15, 0.6) * (1 - planted), 0.02 * fps)
    lifts += np.maximum(SWING_HEIGHT - balls[..., 1] - lifts, 0) * ramp(swinging, 0.0, 0.9) * free
    return np.maximum(lifts, np.minimum(-soles, -soles * free))


def _bend_toes(ankles: Array, feet: Array, skeleton: Skeleton) -> Float[Array, "frames 2 3 3"]:
    """Toes bend up just enough to stay out of the floor as the heel rises."""
    balls = ankles + rotate(feet, skeleton.offsets[TOES])
    room = np.maximum(balls[..., 1] - skeleton.rest[TOES, 1], 0) / skeleton.hull[TOES, :, 2].max(1)
    pitch = np.arcsin(np.clip(-feet[..., 1, 2], -1, 1))
    return about(X, -np.clip(pitch - np.arcsin(np.minimum(room, 1)), 0, 1.1))


def _bend_hands(positions: Array, orientations: Array, skeleton: Skeleton) -> Float[Array, "frames 2 3 3"]:
    """World orientations of the hands, tipped up just enough to keep the fingers out of the floor."""
    tips, hands = np.array([skeleton.tips[wrist] for wrist in WRISTS]), orientations[:, WRISTS]
    along = rotate(hands, unit(tips))
    rise = np.maximum(along[..., 1], np.clip((_WRIST_HEIGHT - positions[:, WRISTS, 1]) / length(tips), -1, 0))
    # A hand that points straight down folds toward its own back.
    outward = unit((along + 0.5 * ramp(along[..., 1:2], -0.5, -1.0) * hands[..., 1]) * FLOOR_PLANE)
    lifted = outward * np.sqrt(np.maximum(1 - rise**2, 0))[..., None] + rise[..., None] * Y
    hands = between(along, along + ramp(rise - along[..., 1], 0, 0.15)[..., None] * (lifted - along)) @ hands
    # A hand on its edge would leave the thumb underground, so on the floor the palm turns toward it.
    back, low = hands[..., 1], ramp(positions[:, WRISTS, 1], 3 * _WRIST_HEIGHT, 1.5 * _WRIST_HEIGHT)
    return between(back, back + (low * ramp(back[..., 1], -0.3, 0.2))[..., None] * (Y - back)) @ hands
