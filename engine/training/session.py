"""From `iam train`'s options to a finished run."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from iam_cli.engine.data.batches import Batches
from iam_cli.engine.data.dataset import load_dataset
from iam_cli.engine.data.embeddings import embeddings_for
from iam_cli.engine.devices import choose_device
from iam_cli.engine.diffusion.checkpoint import load_denoiser
from iam_cli.engine.diffusion.config import PRESETS
from iam_cli.engine.diffusion.denoiser import Denoiser
from iam_cli.engine.errors import IamError, check_range
from iam_cli.engine.files import SHIPPED_DENOISER, check_writable
from iam_cli.engine.progress import Progress, silent
from iam_cli.engine.training.diffusion import DiffusionTask, fit_normalisation
from iam_cli.engine.training.loop import Budget, train
from iam_cli.engine.training.state import Run

_LIMITS = {
    "steps": (1, 10**9),
    "minutes": (0.001, 10**6),
    "batch_frames": (64, 10**6),
    "rate": (1e-8, 1),
    "seed": (0, 2**63 - 1),
}


@dataclass(frozen=True)
class Settings:
    preset: str = "default"
    init: str | None = None
    steps: int | None = None
    minutes: float | None = 60.0
    batch_frames: int = 7000
    rate: float = 1.5e-3
    seed: int = 0

    def __post_init__(self) -> None:
        for name, limits in _LIMITS.items():
            check_range(name, getattr(self, name), limits)


def train_denoiser(
    source: Path, folder: Path, options: dict[str, Any], resume: bool, device: str, progress: Progress = silent
) -> Path:
    """Train, and return the path of the weights. `options` holds those Settings that the user stated."""
    run = Run(folder, {})
    if not resume and (run.state.exists() or run.weights.exists()):
        raise IamError(f"{folder} already holds a run. Pass --resume to go on with it, or another -o.")
    resume = resume and run.state.exists()
    if "steps" in options or "minutes" in options:
        options = {"steps": None, "minutes": None} | options
    settings = Settings(**(run.stored_settings() if resume else {}) | options)
    run = replace(run, settings=asdict(settings))
    where = choose_device(device)
    dataset = load_dataset(source)
    check_writable(run.state)

    with torch.random.fork_rng([]):
        torch.manual_seed(settings.seed)
        start = (
            run.weights
            if resume and run.weights.exists()
            else SHIPPED_DENOISER
            if settings.init == "default"
            else settings.init
        )
        model = load_denoiser(Path(start))[0] if start else Denoiser(PRESETS[settings.preset])
    embeddings = embeddings_for(source, dataset, model.config.text_encoder, progress)

    def batches(split: str) -> Batches | None:
        spans = [span for span in dataset.spans if span.split == split]
        return Batches(dataset, embeddings, spans, settings.batch_frames, settings.seed) if spans else None

    if (training := batches("train")) is None:
        raise IamError(f"{source} has no spans in the train split.")
    if not start:
        fit_normalisation(model, training)
    task = DiffusionTask(model, training, batches("val"), where)
    train(task, run, Budget(settings.steps, settings.minutes), settings.rate, resume, progress)
    return run.weights
