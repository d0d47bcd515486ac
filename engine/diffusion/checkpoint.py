"""A denoiser in a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from iam_cli.engine.diffusion.denoiser import Denoiser

load_denoiser = Denoiser.load


def save_denoiser(path: Path, model: Denoiser, training: Mapping[str, Any]) -> None:
    model.save(path, training)
