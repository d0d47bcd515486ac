from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from iam_cli.engine.body.model import joints_of, pose, skeleton_of
from iam_cli.engine.evaluation.physical import jerk, skate_ratio
from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.cleanup import clean_up
from iam_cli.engine.motion.limbs import ARMS, LEGS, bend, reach
from iam_cli.engine.motion.rotations import Y


def cleaned(clip):
    return clean_up(clip, skeleton_of(clip.betas))


def soles(clip):
    return sk.clearances(*pose(clip), skeleton_of(clip.betas))[:, sk.ANKLES + sk.TOES].min(1)


def test_sliding_feet_are_pinned_without_adding_jitter(walk):
    sliding = replace(walk, root=walk.root + np.float32(np.arange(len(walk))[:, None] * [0, 0, 0.6 / 30]))
    assert skate_ratio(joints_of(sliding), 30) > 0.3
    joints = joints_of(cleaned(sliding))
    assert skate_ratio(joints, 30) <= 0.02
    assert jerk(joints, 30) < 1.5 * jerk(joints_of(walk), 30)


@pytest.mark.parametrize("height", [-0.06, 0.06])
def test_a_sunk_or_hovering_walk_is_put_on_the_floor(walk, height):
    heights = soles(cleaned(replace(walk, root=walk.root + height * Y)))
    assert heights.min() > -0.01
    assert np.quantile(heights, 0.9) < 0.01


def test_a_jump_keeps_its_flight(make):
    jump = make("jump up high", cleanup=False)
    assert soles(cleaned(jump)).max() > 0.8 * soles(jump).max() > 0.08


def test_a_crawl_rests_on_its_knees_with_its_fingers_out_of_the_floor(make):
    crawl = make("crawling on hands and knees", cleanup=False)
    clip = cleaned(replace(crawl, root=crawl.root + 0.15 * Y))
    heights = sk.clearances(*pose(clip), skeleton_of(clip.betas))
    assert np.median(heights.min(1)) < 0.02 and heights[:, sk.WRISTS].min() > -0.04


def test_a_snap_is_spread_over_several_frames(walk):
    rotations = walk.rotations.copy()
    rotations[60:, sk.SHOULDERS[0]] = walk.rotations[60:, sk.SHOULDERS[1]]
    snapping = replace(walk, rotations=rotations)
    before, after = (np.abs(np.diff(joints_of(clip), 2, axis=0)).max() for clip in (snapping, cleaned(snapping)))
    assert after < 0.3 * before


def test_no_hinge_bends_backward(tumble):
    offsets = skeleton_of(tumble.betas).offsets
    assert bend(tumble.rotations, offsets, ARMS).min() < -0.5
    assert min(bend(cleaned(tumble).rotations, offsets, limbs).min() for limbs in (ARMS, LEGS)) > -1e-3


def test_reach_puts_the_ankles_on_their_targets_and_keeps_the_feet_turned(walk):
    positions, orientations = pose(walk)
    targets = positions[:, sk.ANKLES] + np.float32([0.03, 0.15, 0.02])
    moved, turned = pose(replace(walk, rotations=reach(walk.rotations, positions, orientations, LEGS, targets)))
    assert_allclose(moved[:, sk.ANKLES], targets, atol=1e-4)
    assert_allclose(turned[:, sk.ANKLES], orientations[:, sk.ANKLES], atol=1e-4)


@pytest.mark.parametrize("frames", [1, 2, 3, 4])
def test_the_shortest_clips_are_fine(walk, frames):
    assert np.isfinite(joints_of(cleaned(walk[:frames]))).all()


def test_skate_ratio_counts_only_low_fast_toes():
    joints = np.zeros((31, 22, 3))
    joints[:, sk.TOES[0], 2] = np.arange(31) * 0.6 / 30
    assert skate_ratio(joints, 30) == 1
    assert skate_ratio(joints * 0.8, 30) == skate_ratio(joints + 0.06 * Y, 30) == 0
