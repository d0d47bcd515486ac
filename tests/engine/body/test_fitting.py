from dataclasses import replace

import numpy as np
import pytest

from iam_cli.engine.body.fitting import fit_to_body
from iam_cli.engine.body.measurements import impose
from iam_cli.engine.body.model import joints_of, pose, skeleton_of
from iam_cli.engine.body.trunk import trunk_of
from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.rotations import length


def travel(clip):
    return length(clip.root[-1] - clip.root[0])


def planted_slip(clip):
    speeds = length(np.diff(joints_of(clip)[:, sk.TOES], axis=0)) * clip.fps
    return np.median(speeds.min(1))


@pytest.mark.parametrize("height", [150, 205])
def test_stride_follows_leg_length_and_time_its_root(walk, height):
    betas = impose(walk.betas, {"height_cm": height})
    fitted, size = fit_to_body(walk, betas), skeleton_of(betas).leg_length / skeleton_of(walk.betas).leg_length
    assert travel(fitted) / travel(walk) == pytest.approx(size, rel=0.02)
    assert fitted.seconds / walk.seconds == pytest.approx(size**0.5, rel=0.02)
    assert planted_slip(fitted) < planted_slip(walk) + 0.02


def test_the_old_walk_slower_with_planted_feet(walk):
    old = fit_to_body(walk, walk.betas, age=85)
    assert 0.65 < (travel(old) / old.seconds) / (travel(walk) / walk.seconds) < 0.78
    assert planted_slip(old) < planted_slip(walk) + 0.02


def test_arms_swing_clear_of_a_heavy_trunk(walk):
    betas = impose(walk.betas, {"height_cm": 175, "mass_kg": 145})

    def depth(clip):
        positions, orientations = pose(clip)
        gaps = [trunk_of(betas).gaps(positions[:, j], positions, orientations)[0] for j in (sk.ELBOWS, sk.WRISTS)]
        return np.maximum(0.03 - np.array(gaps), 0).mean()

    assert depth(fit_to_body(walk, betas)) < 0.3 * depth(replace(walk, betas=betas))
