"""Files that earlier releases wrote. Add one for each new format, and never rewrite one."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from iam_cli.engine.body.model import joints_of
from iam_cli.engine.data.dataset import load_dataset
from iam_cli.engine.formats.motion_files import load_motion
from iam_cli.engine.generation.generator import Generator
from iam_cli.engine.generation.request import Request

STORED = Path(__file__).parent / "stored" / "format-1"


def test_a_clip_opens_whole():
    clip = load_motion(STORED / "clip.npz")
    assert_allclose(joints_of(clip), np.load(STORED / "clip.npz")["joints"], atol=1e-5)
    assert (clip.meta["motion"], clip.meta["seed"]) == ("jogging", 1)


def test_a_dataset_opens_whole():
    dataset = load_dataset(STORED)
    assert_allclose(joints_of(dataset.takes[0].unpack()), np.load(STORED / "clip.npz")["joints"], atol=0.004)
    assert (dataset.spans[0].captions, dataset.identities) == (["jogging"], [["a man"]])


def test_a_checkpoint_computes_what_it_did():
    (clip,) = Generator(STORED, "cpu").generate([Request("jogging", "a man", seconds=0.2, seed=1, cleanup=False)])
    assert_allclose(joints_of(clip), np.load(STORED / "sample.npy"), atol=1e-3)
