"""How near a clip comes to any stretch of the training motion.

Clips are compared by their limbs' paths on one skeleton and at one pace, so a copy on another body, mirrored or
cut from the middle of a take is still found.
"""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from iam_cli.engine.body.model import skeleton_of
from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.clip import BETAS, Clip, mirror, resample
from iam_cli.engine.motion.features import POSITIONS, encode
from iam_cli.engine.motion.rotations import Array

_RATE, _STRIDE, _POSES = 15.0, 3, 8  # a window is eight poses, a fifth of a second apart
_FRAMES = _STRIDE * (_POSES - 1) + 1
_JOINTS = [sk.HEAD, *sk.ELBOWS, *sk.WRISTS, *sk.KNEES, *sk.ANKLES]
Query = Float[Array, "2 values"]  # a window, and its mirror image


def _windows(clip: Clip) -> Float[Array, "windows joints 3 poses"]:
    features = encode(resample(clip, _RATE), skeleton_of(np.zeros(BETAS, np.float32)))
    joints = features[:, POSITIONS].reshape(-1, sk.JOINTS, 3)
    if len(joints) < _FRAMES:
        return np.empty((0, len(_JOINTS), 3, _POSES), np.float32)
    return sliding_window_view(joints[:, _JOINTS] - joints[:, :1], _FRAMES, axis=0)[..., ::_STRIDE]


def query_of(clip: Clip) -> Query | None:
    """The clip's liveliest window, since all standing still looks alike. None if the clip is shorter than one."""
    windows = _windows(clip)
    if not len(windows):
        return None
    liveliest = windows.std(-1).sum((1, 2)).argmax()
    return np.stack([windows[liveliest].ravel(), _windows(mirror(clip))[liveliest].ravel()])


def nearest(queries: Float[Array, "clips 2 values"], training: Iterable[Clip]) -> Float[Array, "clips"]:
    """The root mean square distance of a joint from its place in the nearest training window, in millimetres."""
    flat = queries.reshape(-1, queries.shape[-1])
    best = np.full(len(flat), np.inf, np.float32)
    for clip in training:
        windows = _windows(clip).reshape(-1, flat.shape[1])
        best = np.minimum(best, ((windows**2).sum(1)[:, None] - 2 * windows @ flat.T).min(0, initial=np.inf))
    squares = np.maximum(best + (flat**2).sum(1), 0).reshape(-1, 2).min(1)
    return 1000 * np.sqrt(squares / (len(_JOINTS) * _POSES))
