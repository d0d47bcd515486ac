"""Deterministic Euler sampling from a model that predicts the clean state."""

from collections.abc import Callable, Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from iam_cli.engine.conditioning.fusion import Prompt
from iam_cli.engine.diffusion.denoiser import Denoiser, Known
from iam_cli.engine.diffusion.noise import sampling_levels
from iam_cli.engine.motion.features import MOTION_DIM, SHAPE

State = Float[Tensor, "batch frames 282"]


def euler(predict: Callable[[State, float], State], noise: State, levels: Sequence[float]) -> State:
    """Walk down `levels`, and return the last prediction."""
    state = levels[0] * noise
    for level, following in zip(levels, [*levels[1:], 0.0], strict=True):
        state = torch.lerp(predict(state, level), state, following / level)
    return state


def sample_state(
    model: Denoiser,
    prompt: Prompt,
    noise: State,
    known: Known,
    steps: int,
    guidance: float,
    constrain: Callable[[Tensor], Known] | None = None,
) -> State:
    """Motion and shape together, normalised.

    `constrain` is given the first estimate of the betas, and returns what is known from then on.
    """
    both = model.context(model.fusion(prompt.and_without_motion()))

    def predict(state: State, level: float) -> State:
        nonlocal known, constrain
        levels = state.new_full((len(state),), level)
        if guidance != 1 and level > model.config.guide_above:
            clean, plain = model(state.repeat(2, 1, 1), levels.repeat(2), both, known.twice()).chunk(2)
            # Guidance sharpens the action only. Pushing the identity too would caricature the body.
            clean = torch.cat([torch.lerp(plain, clean, guidance)[..., :MOTION_DIM], clean[..., SHAPE]], -1)
        else:
            clean = model(state, levels, both.first(len(state)), known)
        # The denoiser predicts a shape for every frame, but a person has one body.
        betas = clean[..., SHAPE].mean(1)
        if constrain:
            known, constrain = constrain(betas), None
        clean[..., SHAPE] = known.betas_or(betas)[:, None]
        return clean

    return euler(predict, noise, sampling_levels(steps))
