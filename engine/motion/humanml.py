"""HumanML3D's 263-dim features, from and to joint positions at 20 fps."""

import numpy as np
from jaxtyping import Float

from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.curves import smooth
from iam_cli.engine.motion.rotations import FLOOR_PLANE, Array, X, Y, Z, about, between, cross, rotate, to_6d

HUMANML_FPS, HUMANML_DIM = 20.0, 263
# A row starts with half the root's turn, its step in x and z, and its height. Velocities and foot contacts end it.
POSITIONS, ROTATIONS = slice(4, 67), slice(67, 193)  # of the joints after the pelvis
# The direction in which each bone counts as unrotated, for the joints after the pelvis.
_BONES = np.array([X, -X, Y, -Y, -Y, Y, -Y, -Y, Y, Z, Z, Y, X, -X, Z, -Y, -Y, -Y, -Y, -Y, -Y])
_FEET = [sk.ANKLES[0], sk.TOES[0], sk.ANKLES[1], sk.TOES[1]]


def encode_263(joints: Float[Array, "frames 22 3"]) -> Float[Array, "frames-1 263"]:
    """Each row looks one frame ahead, so the last frame has none."""
    across = -np.diff(joints[:, [sk.HIPS, sk.SHOULDERS]], axis=2).sum((1, 2))
    ahead = smooth(cross(across, Y), 20)
    facing = np.unwrap(np.arctan2(ahead[:, 0], ahead[:, 2]))
    start = about(Y, -np.arctan2(*cross(across[0], Y)[::2]))
    joints = (joints - joints[0, 0] * FLOOR_PLANE - joints[..., 1].min() * Y) @ start.T
    facing -= facing[0]
    unturn, moves = about(Y, -facing), np.diff(joints, axis=0)
    local = rotate(unturn[:, None], joints[:, 1:] - joints[:, :1] * FLOOR_PLANE)
    # A joint's rotation aims the bone that leads to it, and the arms start again from the root.
    world = np.concatenate([unturn[:, None], between(_BONES, sk.bone_offsets(joints)[:, 1:])], 1)
    before = [0 if joint in sk.COLLARS else parent for joint, parent in enumerate(sk.PARENTS)][1:]
    columns = to_6d((world[:, before].mT @ world[:, 1:]).mT)
    blocks = [
        -np.diff(facing) / 2, rotate(unturn[1:], moves[:, 0])[:, ::2], joints[:-1, 0, 1], local[:-1], columns[:-1],
        rotate(unturn[:-1, None], moves), (moves[:, _FEET] ** 2).sum(-1) < 0.002,
    ]  # fmt: skip
    return np.concatenate([block.reshape(len(moves), -1) for block in blocks], 1, dtype=np.float32)


def decode_263(features: Float[Array, "frames 263"]) -> Float[Array, "frames 22 3"]:
    earlier = np.concatenate([np.zeros_like(features[:1, :3]), features[:-1, :3]])
    yaw = about(Y, -2 * np.cumsum(earlier[:, 0], dtype=float))
    ground = np.cumsum(rotate(yaw, np.insert(earlier[:, 1:], 1, 0, axis=1)), 0)
    local = np.concatenate([features[:, 3, None, None] * Y, features[:, POSITIONS].reshape(-1, sk.JOINTS - 1, 3)], 1)
    return rotate(yaw[:, None], local) + ground[:, None]
