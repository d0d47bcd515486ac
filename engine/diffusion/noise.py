"""The noise process: state = (1 - level) x + level noise."""

import torch
from jaxtyping import Float
from torch import Tensor

from iam_cli.engine.motion.features import SHAPE, STATE_DIM


def draw_noise(
    batch: int, frames: int, generator: torch.Generator, variety: float = 1
) -> Float[Tensor, "batch frames 282"]:
    """The shape gets one draw a clip: with one a frame, averaging the frames would give the body away."""
    noise = torch.randn(batch, frames, STATE_DIM, generator=generator, device=generator.device)
    noise[..., SHAPE] = variety * noise[:, :1, SHAPE]
    return noise


def training_levels(batch: int, generator: torch.Generator) -> Float[Tensor, "batch"]:
    """Mostly high: a clip is so redundant that its action is settled while it is nearly all noise."""
    return (1.7 + 1.8 * torch.randn(batch, generator=generator, device=generator.device)).sigmoid()


def sampling_levels(steps: int) -> list[float]:
    return torch.linspace(4.6, -0.3, steps).sigmoid().tolist()
