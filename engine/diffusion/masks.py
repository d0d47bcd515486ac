"""Random patterns of known values, so that one checkpoint serves in-betweening, long clips, paths and editing."""

import numpy as np
from jaxtyping import Bool

from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.features import BLOCKS, MOTION_DIM, POSITIONS, ROTATIONS, TRAVEL, TURN, joint_channels
from iam_cli.engine.motion.rotations import Array

_LEGS = [sk.PELVIS, *sk.HIPS, *sk.KNEES, *sk.ANKLES, *sk.TOES]
_UPPER = [joint for joint in range(sk.JOINTS) if joint not in _LEGS]
_ARMS = np.array([sk.COLLARS, sk.SHOULDERS, sk.ELBOWS, sk.WRISTS]).T.tolist()
_KINDS = {"start": 0.22, "ends": 0.2, "keyframes": 0.2, "path": 0.16, "joints": 0.12, "targets": 0.1}


def draw_mask(frames: int, rng: np.random.Generator) -> Bool[Array, "frames 272"]:
    mask = np.zeros((frames, MOTION_DIM), bool)
    for kind in rng.choice(list(_KINDS), 1 + (rng.random() < 0.2), p=list(_KINDS.values())):
        first, last = np.sort(rng.integers(1, frames, 2))
        some = rng.integers(frames, size=(rng.integers(1, 6), 1))
        if kind == "start":
            mask[: rng.integers(2, max(3, min(frames // 2, 45)))] = True
        elif kind == "ends":
            mask[: first // 2 + 1] = mask[(last + frames) // 2 :] = True
            if rng.random() < 0.5:
                mask[:first] = mask[max(last, first + 8) :] = True
        elif kind == "keyframes":
            mask[some, np.r_[POSITIONS, ROTATIONS]] = True
        elif kind == "path":
            mask[:, np.r_[TRAVEL, TURN] if rng.random() < 0.7 else TRAVEL] = True
        elif kind == "joints":
            joints = [_LEGS, _UPPER, _LEGS + _ARMS[0], _LEGS + _ARMS[1]][rng.choice(4, p=[0.4, 0.4, 0.1, 0.1])]
            mask[:, np.concatenate([joint_channels(block)[joints].ravel() for block in BLOCKS[2:]])] = True
            mask[:, np.r_[TRAVEL, TURN]] |= sk.PELVIS in joints
            mask[:first] = mask[last:] = mask[:1] | (rng.random() < 0.5)
        else:
            mask[some, joint_channels(POSITIONS)[rng.choice(sk.WRISTS + sk.ANKLES)]] = True
    return mask
