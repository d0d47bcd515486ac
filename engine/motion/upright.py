"""Which way is up in a file that does not say."""

import numpy as np
from jaxtyping import Float

from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.curves import ramp
from iam_cli.engine.motion.rotations import Array, X, Y, Z, about, between, length, unit

LIMB_JOINTS = [sk.HIPS, sk.KNEES, sk.ANKLES, sk.SHOULDERS, sk.ELBOWS, sk.WRISTS]
AXES = {"y": Y, "z": Z, "x": X, "-y": -Y, "-z": -Z, "-x": -X}
_USUAL = {"y": 0.2, "z": 0.1, "x": 0.0, "-y": -0.2, "-z": -0.3, "-x": -0.3}


def stance(limbs: Float[Array, "*batch 6 2 3"]) -> Float[Array, "*batch 3"]:
    """The direction from the ankles to the shoulders."""
    return unit((limbs[..., 3, :, :] - limbs[..., 2, :, :]).mean(-2))


def find_up(limbs: Float[Array, "frames 6 2 3"], expected: Float[Array, "3"]) -> str:
    """The axis with a floor just under the body counts most, then the one it stands along, then the `expected` one."""
    leg, standing = float(np.median(length(np.diff(limbs[:, :3], axis=1)).sum(1))), stance(limbs)

    def likelihood(name: str) -> float:
        lowest = (limbs @ AXES[name]).min((1, 2)) / leg
        floor = (ramp(lowest, 0.0, 0.03) * ramp(lowest, 0.35, 0.22)).mean()
        return (
            floor + 0.8 * np.quantile(standing @ AXES[name], 0.8) + 0.45 * (expected @ AXES[name] > 0.9) + _USUAL[name]
        )

    return max(AXES, key=likelihood)


def to_y_up(up: str) -> Float[Array, "3 3"]:
    return (about(X, np.pi) if up == "-y" else between(AXES[up], Y)).round()
