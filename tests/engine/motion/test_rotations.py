import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from iam_cli.engine.motion import rotations as r

directions = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array).filter(lambda v: r.length(v) > 0.1).map(r.unit)
angles = st.one_of(st.floats(0, np.pi), st.sampled_from([0, 1e-7, np.pi - 1e-7, np.pi]))
matrices = st.builds(r.about, directions, angles)


@given(matrices)
def test_every_representation_round_trips(matrix):
    assert_allclose(matrix @ matrix.T, np.eye(3), atol=1e-9)
    assert_allclose(r.from_axis_angle(r.to_axis_angle(matrix)), matrix, atol=1e-7)
    assert_allclose(r.from_6d(r.to_6d(matrix)), matrix, atol=1e-7)


@given(matrices, matrices)
def test_blend_runs_from_start_to_end(start, end):
    assert_allclose(r.blend(start, end, 0.0), start, atol=1e-6)
    assert_allclose(r.blend(start, end, 1.0), end, atol=1e-6)


@given(directions, directions)
def test_between_turns_one_direction_onto_the_other(start, end):
    if r.dot(start, end) > -0.99:
        assert_allclose(r.between(start, end) @ start, end, atol=1e-5)


def test_a_positive_heading_is_a_turn_to_the_left():
    assert_allclose(r.about(r.Y, np.pi / 2) @ r.Z, r.X, atol=1e-6)
    assert_allclose(r.heading(r.about(r.Y, 0.7)), 0.7, atol=1e-6)


def test_torch_and_numpy_share_the_code():
    rows = np.random.default_rng(0).normal(size=(4, 5, 6))
    assert_allclose(r.from_6d(torch.from_numpy(rows)).numpy(), r.from_6d(rows))
