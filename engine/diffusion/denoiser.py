"""A transformer that predicts clean motion and shape (272 + 10 values a frame) from a noisy state."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn import functional as F

from iam_cli.engine.conditioning.fusion import Condition, Fusion, mlp
from iam_cli.engine.diffusion.config import DenoiserConfig
from iam_cli.engine.motion.clip import BETAS
from iam_cli.engine.motion.features import BLOCKS, MOTION_DIM, SHAPE, STATE_DIM, TRAVEL, TURN, joint_channels

# Channels are known in groups: the travel, the turn, and each joint's position, velocity and rotation.
_GROUPS = np.concatenate([[TRAVEL.start, TURN.start], *(joint_channels(block)[:, 0] for block in BLOCKS[2:])]).tolist()
_WAVES = 16
_SHAPE_VARIANCE = 0.5


@dataclass(frozen=True, eq=False)
class Known:
    """Normalised values that the result must have wherever their mask is true."""

    motion: Float[Tensor, "batch frames 272"] | None = None
    motion_mask: Bool[Tensor, "batch frames 272"] | None = None
    betas: Float[Tensor, "batch 10"] | None = None
    betas_mask: Bool[Tensor, "batch"] | None = None

    def betas_or(self, estimate: Float[Tensor, "batch 10"]) -> Float[Tensor, "batch 10"]:
        if self.betas is None or self.betas_mask is None:
            return estimate
        return torch.where(self.betas_mask[:, None], self.betas, estimate)

    def twice(self) -> "Known":
        return Known(*(None if part is None else torch.cat([part, part]) for part in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Context:
    """The part of the denoiser's work that is the same at every noise level."""

    summary: Float[Tensor, "batch width"]
    betas: Float[Tensor, "batch 10"]
    memories: Sequence[Tensor | None]  # for each layer, the condition's keys and values
    mask: Bool[Tensor, "batch 1 1 tokens"]

    def first(self, rows: int) -> "Context":
        memories = [None if memory is None else memory[:rows] for memory in self.memories]
        return Context(self.summary[:rows], self.betas[:rows], memories, self.mask[:rows])


def _waves(values: Tensor, frequencies: Tensor) -> Tensor:
    angles = values[..., None] * frequencies
    return torch.cat([angles.cos(), angles.sin()], -1)


def _norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return torch.addcmul(shift, F.layer_norm(x, x.shape[-1:]).to(scale.dtype), 1 + scale)


def _attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
    if q.requires_grad and q.device.type == "cpu":
        # On sequences this short, the fused kernel's backward pass is four times slower on a CPU.
        scores = q @ k.mT * q.shape[-1] ** -0.5
        mixed = (scores if mask is None else scores.masked_fill(~mask, -torch.inf)).softmax(-1) @ v
    else:
        mixed = F.scaled_dot_product_attention(q, k, v, mask)
    return mixed.transpose(1, 2).flatten(2)


def _zeroed(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def _likely_betas(noisy: Tensor, level: Tensor, expected: Tensor, known: Known) -> Tensor:
    """The best guess if shapes scattered normally about what the identity suggests. The network corrects it."""
    signal = 1 - level
    betas = expected + signal * _SHAPE_VARIANCE / (signal**2 * _SHAPE_VARIANCE + level**2) * (noisy - signal * expected)
    return known.betas_or(betas)


class _Block(nn.Module):
    def __init__(self, config: DenoiserConfig, reads_text: bool) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.modulation = _zeroed(nn.Linear(width, 4 * width))
        self.qkv, self.mix = nn.Linear(width, 3 * width, bias=False), _zeroed(nn.Linear(width, width, bias=False))
        self.widen = nn.Linear(width, config.feed_forward)
        self.narrow = _zeroed(nn.Linear(config.feed_forward, width, bias=False))
        self.memory = nn.Linear(width, 2 * width, bias=False) if reads_text else None
        if reads_text:
            self.ask, self.answer = nn.Linear(width, width), _zeroed(nn.Linear(width, width, bias=False))

    def _heads(self, x: Tensor, parts: int) -> Tensor:
        return x.unflatten(-1, (parts, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def forward(self, x: Tensor, mood: Tensor, rotary: Tensor, memory: Tensor | None, mask: Tensor) -> Tensor:
        scale, shift, late_scale, late_shift = self.modulation(mood)[:, None].chunk(4, -1)
        q, k, v = self._heads(self.qkv(_norm(x, scale, shift)), 3)
        cosine, sine = rotary.to(q.dtype)
        q, k = (torch.addcmul(part * cosine, part.roll(part.shape[-1] // 2, -1), sine) for part in (q, k))
        x = x + self.mix(_attend(q, k, v))
        if memory is not None:
            q, (k, v) = self._heads(self.ask(F.layer_norm(x, x.shape[-1:])), 1)[0], self._heads(memory, 2)
            x = x + self.answer(_attend(q, k, v, mask))
        return x + self.narrow(F.gelu(self.widen(_norm(x, late_scale, late_shift))))


class Denoiser(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, config: DenoiserConfig) -> None:
        super().__init__()
        self.config = config
        width, patch = config.width, config.frames_per_token
        self.register_buffer("mean", torch.zeros(STATE_DIM))
        self.register_buffer("scale", torch.ones(STATE_DIM))
        self.fusion = Fusion(config.text_features, width)
        self.embed = nn.Linear(patch * STATE_DIM, width)
        # Known values get projections of their own: beside noisy channels they would drown.
        self.known_motion = _zeroed(nn.Linear(patch * (MOTION_DIM + len(_GROUPS)), width, bias=False))
        self.known_betas = nn.Linear(BETAS, width)
        self.place = nn.Linear(_WAVES, width, bias=False)
        self.level = mlp(2 * _WAVES + 1, width, width)
        self.blocks = nn.ModuleList(_Block(config, index % config.text_every == 0) for index in range(config.layers))
        self.last_modulation = _zeroed(nn.Linear(width, 2 * width))
        self.emit = _zeroed(nn.Linear(width, (2 * patch if patch > 1 else 1) * STATE_DIM))

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon trains."""
        return [p for name, p in self.blocks.named_parameters() if p.ndim == 2 and "modulation" not in name]

    def context(self, condition: Condition) -> Context:
        memories = [block.memory(condition.tokens) if callable(block.memory) else None for block in self.blocks]
        return Context(condition.summary, condition.betas.float(), memories, condition.mask[:, None, None])

    def _patches(self, frames: Tensor) -> Tensor:
        return frames.unflatten(1, (-1, self.config.frames_per_token)).flatten(2)

    def _frames(self, emitted: Tensor) -> Tensor:
        """Each token emits twice its share of frames. Overlapped under a Hann window, they leave no seam."""
        patch = self.config.frames_per_token
        if patch == 1:
            return emitted
        early, late = emitted.unflatten(-1, (2, patch, STATE_DIM)).unbind(2)
        rise = torch.sin((torch.arange(patch, device=emitted.device) + 0.5) * (torch.pi / 2 / patch))[:, None] ** 2
        between = torch.lerp(late[:, :-1], early[:, 1:], rise.to(emitted.dtype)).flatten(1, 2)
        return torch.cat([early[:, 0, patch // 2 :], between, late[:, -1, : patch // 2]], 1)

    def forward(
        self, state: Float[Tensor, "batch frames 282"], level: Float[Tensor, "batch"], context: Context, known: Known
    ) -> Float[Tensor, "batch frames 282"]:
        """`state` is (1 - level) x + level noise, normalised; frames is a multiple of frames_per_token."""
        config, device = self.config, state.device
        x = self.embed(self._patches(state)).float()
        if known.motion is not None and known.motion_mask is not None:
            given = torch.cat([known.motion * known.motion_mask, known.motion_mask[..., _GROUPS]], -1)
            x = x + self.known_motion(self._patches(given))
        order = torch.arange(x.shape[1], device=device)
        x = x + self.place(
            _waves((order + 0.5) / x.shape[1], torch.pi * torch.arange(1, _WAVES // 2 + 1, device=device))
        )
        half = config.width // config.heads // 2
        cosine, sine = _waves(order, 300 ** (-torch.arange(half, device=device) / half)).chunk(2, -1)
        rotary = torch.stack([torch.cat([cosine, cosine], -1), torch.cat([-sine, sine], -1)])

        waves = _waves(level.logit(1e-4), 0.1 * 1.3 ** torch.arange(_WAVES, device=device))
        mood = self.level(
            torch.cat([waves, level.new_ones(len(level), 1) * (x.shape[1] * config.frames_per_token / 150)], -1)
        )
        mood = mood + context.summary
        if known.betas is not None and known.betas_mask is not None:
            mood = mood + self.known_betas(known.betas) * known.betas_mask[:, None]
        x = x + mood[:, None]
        mood = F.silu(mood)
        for block, memory in zip(self.blocks, context.memories, strict=True):
            x = block(x, mood, rotary, memory, context.mask)
        emitted = self._frames(self.emit(_norm(x, *self.last_modulation(mood)[:, None].chunk(2, -1))))
        return (
            emitted
            + F.pad(_likely_betas(state[:, 0, SHAPE], level[:, None], context.betas, known), (MOTION_DIM, 0))[:, None]
        )
