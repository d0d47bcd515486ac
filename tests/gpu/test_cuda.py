"""Each command that computes, on a CUDA device. Without one they are skipped."""

import json

import numpy as np
import pytest
import torch

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
DEVICES = ("cpu", "cuda")


def on_both(iam, *arguments):
    return [np.load(iam(*arguments, "--device", device, "-o", f"{device}.npz").paths[0]) for device in DEVICES]


def gap(first, second):
    return np.linalg.norm(first["joints"] - second["joints"], axis=-1).mean()


@pytest.mark.parametrize("backbone", ["diffusion", "rvq"])
def test_a_seed_gives_the_same_clip_as_on_the_cpu(iam, backbone):
    gaps = []
    for seed in range(5):
        options = ("--identity", "woman, 168 cm", "--seconds", 3, "--seed", seed, "--backbone", backbone)
        cpu, cuda = on_both(iam, "generate", "--motion", "jogging", *options)
        assert np.abs(cpu["betas"] - cuda["betas"]).max() < 0.01
        gaps.append(gap(cpu, cuda))
    # Rounding can tip the draw of a code, and the rest of that clip then differs.
    assert (max(gaps) if backbone == "diffusion" else np.median(gaps)) < 0.005


def test_an_edit_is_the_same_as_on_the_cpu(iam, walk_file):
    cpu, cuda = on_both(iam, "edit", "--base", walk_file, "--motion", "jumps", "--at", 1.5, "--seed", 0)
    assert gap(cpu, cuda) < 0.01


def test_the_two_stage_edit_runs(iam, walk_file):
    options = ("--at", 1.5, "--method", "two-stage", "--seed", 0, "--device", "cuda", "-o", "edited.npz")
    edited = np.load(iam("edit", "--base", walk_file, "--motion", "jumps", *options).paths[0])
    assert np.isfinite(edited["joints"]).all()


@pytest.fixture
def dataset(iam, library):
    return iam("prepare", library, "--captions", library / "captions.csv", "-o", "data").paths[0]


@pytest.mark.parametrize("model", ["diffusion", "rvq", "masked", "evaluator"])
def test_training_lowers_the_loss_and_its_weights_open_on_the_cpu(iam, dataset, model):
    losses = []
    for steps in (1, 100):
        options = ("--steps", steps, "--batch-frames", 1000, "--workers", 0, "--device", "cuda")
        (weights,) = iam("train", dataset, "--model", model, *options, "-o", f"run-{steps}").paths
        losses.append(np.genfromtxt(weights.with_name("loss.csv"), delimiter=",", names=True, ndmin=1)["loss"][-1])
    assert losses[1] < losses[0]
    assert json.loads(iam("info", weights, "--json").out)["kind"] == model


def test_evaluation_agrees_with_the_cpu(iam, dataset, walk_file):
    def figures(device):
        options = ("--split", "train", "--clips", 4, "--repeats", 1, "--condition", "text", "--workers", 2)
        report = json.loads(iam("eval", "--dataset", dataset, *options, "--device", device, "--json").out)
        found = {(row["group"], row["model"]): row["metrics"] for row in report["rows"]}
        return [
            json.loads(iam("eval", walk_file, "--device", device, "--json").out)["prompt_match"],
            found["all", "diffusion"]["jerk"]["mean"],
            found["all", "rvq"]["v2v_mm"]["mean"],
            found["rebuild", "rvq"]["rebuild_mm"]["mean"],
        ]

    assert figures("cuda") == pytest.approx(figures("cpu"), rel=0.03)
