import subprocess
import sys

import numpy as np
import pytest

import iam_cli
from iam_cli.engine.generation.generator import Generator


def test_importing_it_and_reading_files_needs_no_torch(walk_file):
    script = f"import sys; from iam_cli import *; load({str(walk_file)!r}); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_it_gives_what_the_command_gives_and_keeps_its_model(iam, monkeypatch):
    (path,) = iam("generate", "--motion", "walks:1s", "--then", "waves:1s", "--seed", 3, "--in-place").paths
    iam_cli.generate("waves", seconds=1)
    monkeypatch.setattr(Generator, "__init__", None)
    clip = iam_cli.generate(["walks:1s", "waves:1s"], seed=np.int64(3))
    saved = iam_cli.load(iam_cli.save(clip, "own.npz", in_place=True))
    assert np.array_equal(iam_cli.joints_of(saved), iam_cli.joints_of(iam_cli.load(path)))


@pytest.mark.parametrize("options", [{"path": [1, 2]}, {"path": []}, {"targets": [(1, "left_hand", (1, 2))]}])
def test_bad_input_is_an_iam_error(options):
    with pytest.raises(iam_cli.IamError):
        iam_cli.generate("walks", **options)


def test_an_empty_slice_and_other_slips_are_iam_errors(walk, tmp_path):
    empty = walk[len(walk) :]
    for call, cause in (
        (lambda: iam_cli.generate("walks", body=empty), "no frames"),
        (lambda: iam_cli.generate("walks", keyframes={1: empty}), "no frames"),
        (lambda: iam_cli.edit(walk, pose=empty), "no frames"),
        (lambda: iam_cli.edit(walk, clip=empty), "no frames"),
        (lambda: iam_cli.save(empty, tmp_path / "a.npz"), "no frames"),
        (lambda: iam_cli.save(walk, tmp_path / "a.npy", to=272), "one of"),
        (lambda: iam_cli.edit(walk, identity="tall", body=walk), "not both"),
    ):
        with pytest.raises(iam_cli.IamError, match=cause):
            call()


def test_a_clip_made_with_numpy_s_numbers_can_be_saved(tmp_path):
    clip = iam_cli.generate("waves", seconds=1, steps=np.int64(3), guidance=np.float32(2), best_of=np.int64(2))
    meta = iam_cli.load(iam_cli.save(clip, tmp_path / "a.npz")).meta
    assert (meta["steps"], meta["guidance"], meta["best_of"]) == (3, 2, 2)
