"""The orientations of our bones from a foreign rig's, whatever its rest pose and axes.

Limb bones point exactly along the source's. Every other bone follows its source bone through one fixed
rotation, read off the rest pose if that is a standing body, and off the motion if it is not.
"""

import numpy as np
from jaxtyping import Float

from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.curves import ramp
from iam_cli.engine.motion.humanoid import Humanoid
from iam_cli.engine.motion.limbs import ARMS, LEGS, Limbs
from iam_cli.engine.motion.rig import Rig
from iam_cli.engine.motion.rotations import (
    IDENTITY,
    Array,
    X,
    Y,
    Z,
    about,
    blend,
    cross,
    dot,
    frame,
    from_axis_angle,
    rotate,
    to_axis_angle,
    to_quaternion,
    unit,
)


def _squared_up(rotation: Float[Array, "3 3"]) -> Float[Array, "3 3"]:
    """Rigs align a bone's axes with the body's, so an estimate near such an alignment is that alignment."""
    nearest = np.where(np.abs(rotation) > 0.8, np.sign(rotation), 0).astype(np.float32)
    return nearest if np.count_nonzero(nearest) == 3 else rotation


class _Source:
    def __init__(self, rig: Rig, humanoid: Humanoid) -> None:
        self.rig = rig
        self.joint = {sk.JOINT_NAMES.index(name): joint for name, joint in humanoid.items()}
        hips, knees, ankles, shoulders = (
            rig.rest[self.indices(j)] for j in (sk.HIPS, sk.KNEES, sk.ANKLES, sk.SHOULDERS)
        )
        trunk = frame(hips[0] - hips[1], shoulders.mean(0) - hips.mean(0))
        down = min(dot(unit(bone), -trunk[:, 1]).min() for bone in (knees - hips, ankles - knees))
        stands = down > 0.8 and dot(unit(shoulders[0] - shoulders[1]), trunk[:, 0]) > 0.9
        self.standing = _squared_up(trunk) if stands else None

    def indices(self, joints: list[int]) -> list[int]:
        return [self.joint[joint] for joint in joints]

    def at(self, joint: int) -> Float[Array, "frames 3"]:
        return self.rig.positions[:, self.joint[joint]]

    def turned(self, joint: int) -> Float[Array, "frames 3 3"]:
        return self.rig.orientations[:, self.joint[joint]]

    def rest_bone(self, start: int, end: int) -> Float[Array, "3"]:
        return unit(self.rig.rest[self.joint[end]] - self.rig.rest[self.joint[start]])

    def usual(self, joint: int, guess: Float[Array, "frames 3 3"], frames: Array | slice = slice(None)) -> Array:
        """The fixed rotation that best takes the source bone to `guess`."""
        mean = (self.turned(joint)[frames].mT @ guess[frames]).mean(0)
        return frame(mean[:, 0], mean[:, 1])

    def follow(self, joint: int, guess: Float[Array, "frames 3 3"]) -> Float[Array, "frames 3 3"]:
        if joint not in self.joint:
            return guess
        return self.turned(joint) @ (_squared_up(self.usual(joint, guess)) if self.standing is None else self.standing)


def _trunk(source: _Source, world: Array) -> None:
    (left_hip, right_hip), (left, right) = ([source.at(j) for j in pair] for pair in (sk.HIPS, sk.SHOULDERS))
    up = left + right - left_hip - right_hip
    pelvis = world[:, sk.PELVIS] = source.follow(sk.PELVIS, frame(left_hip - right_hip, up))
    chest = world[:, sk.CHEST] = source.follow(sk.CHEST, frame(left - right, up))
    middle = world[:, sk.SPINE[1]] = source.follow(sk.SPINE[1], blend(pelvis, chest, 0.67))
    world[:, sk.SPINE[0]] = source.follow(sk.SPINE[0], blend(pelvis, middle, 0.5))
    world[:, sk.NECK] = source.follow(sk.NECK, chest)
    world[:, sk.HEAD] = source.follow(sk.HEAD, world[:, sk.NECK])


def _limb(source: _Source, world: Array, limbs: Limbs, side: int, offsets: Array, usual_hinge: Array) -> None:
    """Both bones share one hinge axis, so that the joint between them only bends."""
    upper, middle, end = limbs.upper[side], limbs.middle[side], limbs.end[side]
    first, second = unit(source.at(middle) - source.at(upper)), unit(source.at(end) - source.at(middle))
    bends, turned = cross(first, second), source.turned(upper)
    # A straight limb shows no axis, so it keeps the one that the source bone has when bent.
    carried = rotate(turned, unit(rotate(turned.mT, bends).mean(0) + 0.3 * usual_hinge))
    sense = np.tanh(8 * (dot(bends, carried) + 0.5 * dot(bends, bends)))[:, None]
    hinge = bends * sense * dot(bends, bends)[:, None] + 0.03 * carried
    for joint, bone, offset in ((upper, first, offsets[middle]), (middle, second, offsets[end])):
        world[:, joint] = frame(bone, hinge) @ frame(offset, limbs.hinge[side]).T


def _leg(source: _Source, world: Array, side: int, offsets: Array) -> None:
    hip, knee, ankle, toe = sk.HIPS[side], sk.KNEES[side], sk.ANKLES[side], sk.TOES[side]
    standing = source.standing
    _limb(
        source,
        world,
        LEGS,
        side,
        offsets,
        source.usual(hip, world[:, sk.PELVIS])[:, 0] if standing is None else standing[:, 0],
    )
    if standing is not None:
        # Legs that rest well splayed take their feet with them.
        across = unit(cross(standing[:, 2], source.rest_bone(knee, ankle)))
        level = frame(across, standing[:, 1]) if dot(across, standing[:, 0]) < 0.97 else standing
    else:
        # A foot is flat where its ankle is lowest.
        heights = source.at(ankle)[:, 1]
        ahead = source.at(toe) - source.at(ankle) if toe in source.joint else world[:, knee, :, 2]
        level = source.usual(ankle, frame(cross(Y, ahead), Y), heights <= np.quantile(heights, 0.3))
    world[:, ankle] = world[:, toe] = source.turned(ankle) @ level
    if toe in source.joint and source.rig.children[source.joint[toe]]:
        world[:, toe] = source.turned(toe) @ (source.usual(toe, world[:, ankle]) if standing is None else level)


def _arm(source: _Source, world: Array, side: int, offsets: Array) -> None:
    collar, shoulder, elbow, wrist = sk.COLLARS[side], sk.SHOULDERS[side], sk.ELBOWS[side], sk.WRISTS[side]
    chest, outward, hinge = world[:, sk.CHEST], sk.SIDES[side] * X, ARMS.hinge[side]
    if source.standing is not None:
        usual_hinge = unit(cross(source.rest_bone(shoulder, elbow), source.standing[:, 2]))
    else:
        bone = source.at(elbow) - source.at(shoulder)
        usual_hinge = rotate(source.turned(shoulder).mT, cross(unit(bone), chest[..., 2])).mean(0)
    _limb(source, world, ARMS, side, offsets, usual_hinge)
    if source.standing is not None:
        forearm = source.rest_bone(elbow, wrist)
        flat = frame(forearm, cross(forearm, source.standing[:, 2])) @ frame(outward, hinge).T
    else:
        flat = source.usual(wrist, world[:, elbow])
    world[:, wrist] = source.turned(wrist) @ flat
    # The forearm takes most of the hand's roll, as the real one does; a wrist that took it all would pinch.
    roll, along = to_quaternion(world[:, elbow].mT @ world[:, wrist]), unit(offsets[wrist])
    angle = 2 * np.arctan2(dot(roll, along), roll[:, 3])
    world[:, elbow] = world[:, elbow] @ about(along, 0.6 * angle * ramp(np.abs(angle), np.pi, 2.0))

    world[:, collar] = source.follow(collar, chest)
    if np.ptp(to_axis_angle(chest.mT @ world[:, collar]), axis=0).max() < 0.02:
        # No collarbone was captured: the shoulder rises and comes forward with the arm.
        _, rise, ahead = rotate(chest.mT, unit(source.at(elbow) - source.at(shoulder))).T
        swing = 0.5 * ramp(rise, -0.6, 1.3)[:, None] * Z - 0.15 * ahead[:, None] * Y
        world[:, collar] = chest @ from_axis_angle(sk.SIDES[side] * swing)


def transfer(rig: Rig, humanoid: Humanoid, offsets: Float[Array, "22 3"]) -> Float[Array, "frames 22 3 3"]:
    """Parent-relative rotations for our skeleton. The rig's motion must be Y up; its rest pose need not be."""
    source = _Source(rig, humanoid)
    world = np.tile(IDENTITY, (len(rig.positions), sk.JOINTS, 1, 1))
    _trunk(source, world)
    for side in range(2):
        _leg(source, world, side, offsets)
        _arm(source, world, side, offsets)
    return sk.to_local(world)
