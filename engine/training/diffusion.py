"""The denoiser as a task for the training loop."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from iam_cli.engine.conditioning.fusion import Prompt
from iam_cli.engine.conditioning.text import Words
from iam_cli.engine.data.batches import Batch, Batches
from iam_cli.engine.devices import mixed_precision
from iam_cli.engine.diffusion.checkpoint import save_denoiser
from iam_cli.engine.diffusion.denoiser import Denoiser, Known
from iam_cli.engine.diffusion.loss import foot_loss, state_loss
from iam_cli.engine.diffusion.masks import draw_mask
from iam_cli.engine.diffusion.noise import draw_noise, training_levels
from iam_cli.engine.motion.features import BLOCKS, MOTION_DIM, SHAPE

_TEXT_NOISE = 0.3  # in standard deviations; stops the model from learning captions by heart
_KNOWN_EVERY = 4  # one batch in this many has known frames or channels
_SENTENCES = 48
_FOOT_WEIGHT = 0.25
_VALIDATION_BATCHES = 8


def fit_normalisation(model: Denoiser, batches: Batches) -> None:
    """A mean for each channel and one scale for each block, as some channels never vary. Betas need neither."""
    frames = torch.cat([batches(step).state.flatten(0, 1) for step in range(12)])
    model.mean[:MOTION_DIM] = frames[:, :MOTION_DIM].mean(0)
    for block in BLOCKS:
        model.scale[block] = frames[:, block].var(0).mean().sqrt().clamp(min=1e-3)
    count = len(batches.embeddings.states)
    tokens = batches.embeddings.features(torch.arange(0, count, 1 + count // 50_000))
    model.fusion.text_mean[:], model.fusion.text_scale[:] = tokens.mean(0), tokens.std(0).clamp(min=1e-3)


class DiffusionTask:
    def __init__(self, model: Denoiser, training: Batches, validation: Batches | None, device: torch.device) -> None:
        self.model, self.training, self.validation, self.device = model.to(device), training, validation, device

    def hidden_matrices(self) -> list[nn.Parameter]:
        return self.model.hidden_matrices()

    def _loss(self, model: Denoiser, batch: Batch, step: int) -> Tensor:
        device, rng = self.device, np.random.default_rng([self.training.seed, step])
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))
        state, prompt = batch.state.to(device), batch.prompt.to(device)
        size, frames, _ = state.shape
        clean = (state - model.mean) / model.scale
        levels = training_levels(size, generator)
        noisy = draw_noise(size, frames, generator).lerp_(clean, 1 - levels[:, None, None])
        known = Known(betas=clean[:, 0, SHAPE], betas_mask=batch.shape_given.to(device))
        # Words to shape is cheap to learn, so it gets many more examples than the batch has.
        sentences, betas = self.training.described(_SENTENCES, rng)
        sentences = sentences.to(device)

        def blurred(words: Words) -> Words:
            noise = torch.randn(len(words.mask), 1, words.features.shape[-1], generator=generator, device=device)
            return Words(words.features + _TEXT_NOISE * model.fusion.text_scale * noise, words.mask)

        if model.training:
            sentences, prompt = (
                blurred(sentences),
                Prompt(blurred(prompt.motion), blurred(prompt.identity), prompt.image),
            )
            if step % _KNOWN_EVERY == _KNOWN_EVERY - 1:
                mask = torch.from_numpy(np.stack([draw_mask(frames, rng) for _ in range(size)])).to(device)
                known = replace(known, motion=clean[..., :MOTION_DIM], motion_mask=mask)
        with mixed_precision(device):
            condition, expected = model.fusion(prompt), model.fusion.expected_betas(sentences)
            predicted = model(noisy, levels, model.context(condition), known).float()
        # Only a fairly clean state shows which foot is down.
        clear = levels.argsort()[: max(1, size // 3)]
        feet = foot_loss(predicted[clear] * model.scale + model.mean, state[clear], batch.offsets.to(device)[clear])
        duration = F.smooth_l1_loss(condition.log_seconds.float(), batch.seconds.to(device).log(), beta=0.2)
        shape = F.mse_loss(
            torch.cat([condition.betas, expected]).float(), torch.cat([clean[:, 0, SHAPE], betas.to(device)])
        )
        return state_loss(predicted, clean) + _FOOT_WEIGHT * feet + 0.02 * duration + 0.15 * shape

    def loss(self, step: int) -> Tensor:
        return self._loss(self.model, self.training(step), step)

    @torch.no_grad()
    def validate(self, model: Denoiser) -> float | None:
        if self.validation is None:
            return None
        steps = range(_VALIDATION_BATCHES)
        return sum(self._loss(model, self.validation(step), step).item() for step in steps) / len(steps)

    def save(self, path: Path, model: Denoiser, training: Mapping[str, Any]) -> None:
        save_denoiser(path, model, training)
