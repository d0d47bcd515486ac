"""Measures of whether a clip is physically believable."""

import numpy as np
from jaxtyping import Float

from iam_cli.engine.motion.rotations import FLOOR_PLANE, Array, length
from iam_cli.engine.motion.skeleton import TOES


def skate_ratio(joints: Float[Array, "frames 22 3"], fps: float) -> float:
    """The share of frames in which a toe under 5 cm moves over 0.5 m/s, then and averaged over a quarter second."""
    if len(joints) < 2:
        return 0.0
    toes = joints[:, TOES]
    speed = length(np.diff(toes * FLOOR_PLANE, axis=0)) * fps
    window = max(1, round(fps / 4))
    padded = np.pad(speed, ((window // 2, (window - 1) // 2), (0, 0)), "edge")
    average = np.lib.stride_tricks.sliding_window_view(padded, window, axis=0).mean(-1)
    low = np.maximum(toes[1:, :, 1], toes[:-1, :, 1]) < 0.05
    return float((low & (speed > 0.5) & (average > 0.5)).any(1).mean())


def jerk(joints: Float[Array, "frames 22 3"], fps: float) -> float:
    """Mean over joints and frames, in metres a second cubed."""
    return float(length(np.diff(joints, 3, axis=0)).mean() * fps**3) if len(joints) > 3 else 0.0
