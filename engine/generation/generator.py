"""A checkpoint and requests in, clips out."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from iam_cli.engine.body.fitting import clear_arms
from iam_cli.engine.body.measurements import impose
from iam_cli.engine.body.model import skeleton_of
from iam_cli.engine.conditioning.fusion import Prompt
from iam_cli.engine.conditioning.text import text_encoder
from iam_cli.engine.devices import choose_device
from iam_cli.engine.diffusion.checkpoint import load_denoiser
from iam_cli.engine.diffusion.denoiser import Known
from iam_cli.engine.diffusion.noise import draw_noise
from iam_cli.engine.diffusion.sampler import State, sample_state
from iam_cli.engine.errors import IamError
from iam_cli.engine.files import SHIPPED_DENOISER
from iam_cli.engine.generation.constraints import Constraint, finish
from iam_cli.engine.generation.plan import Job
from iam_cli.engine.generation.request import Request
from iam_cli.engine.motion.cleanup import clean_up
from iam_cli.engine.motion.clip import BETAS, FPS, Clip, at_origin
from iam_cli.engine.motion.features import MOTION_DIM, SHAPE, WINDOW_FRAMES, decode

_SHAPE_VARIETY = 0.5  # at full variety, too many bodies stray from their description
_CHUNK = 128  # requests encoded and held in memory at a time
_BATCH_FRAMES = {"cpu": 3000}  # a CPU is quickest while a batch fits its cache
_ACCELERATOR_FRAMES = 40_000
_FEWEST_FRAMES, _LONG_WINDOW, _OVERLAP = 32, 240, 32


class Generator:
    """Keeps the model and the text encoder loaded between calls."""

    def __init__(self, checkpoint: Path | None = None, device: str = "auto") -> None:
        self.device = choose_device(device)
        model, self.hash = load_denoiser(checkpoint or SHIPPED_DENOISER)
        self.model = model.to(self.device).eval().requires_grad_(False)
        self.encoder = text_encoder(model.config.text_encoder)

    def generate(self, requests: Sequence[Request]) -> Iterator[Clip]:
        """One clip a request, in order. Each is the same, to rounding, whatever else is asked with it."""
        for request in requests:  # now, so that a bad row stops a batch before its first clip
            self.encoder.tokenize([request.motion, request.who.words])
            impose(np.zeros(BETAS, np.float32), request.who.stated)
        chunks = (self._chunk(requests[start : start + _CHUNK]) for start in range(0, len(requests), _CHUNK))
        return chain.from_iterable(chunks)

    def prompt(self, motion: str, identity: str = "") -> Prompt:
        """One row, on this device. Either text may be empty; `identity` is the words that `parse_identity` leaves."""
        words = self.encoder.encode([motion, identity]).to(self.device)
        return Prompt(words[[0]], words[[1]])

    @torch.inference_mode()
    def sample(
        self, prompt: Prompt, constraint: Constraint, seed: int, steps: int | None = None, guidance: float | None = None
    ) -> Clip:
        """The denoiser's own answer for one window of at most WINDOW_FRAMES: near the known values, at the origin."""
        model, frames, betas = self.model, len(constraint), constraint.values.betas
        patch = model.config.frames_per_token
        size = patch * math.ceil(max(frames, _FEWEST_FRAMES) / patch)
        features, mask = (F.pad(torch.from_numpy(part), (0, 0, 0, size - frames)) for part in constraint.channels())
        state = torch.cat([features, torch.from_numpy(betas).float().expand(size, -1)], -1).to(self.device)
        state = ((state - model.mean) / model.scale)[None]
        given = torch.tensor([True], device=self.device)
        known = Known(state[..., :MOTION_DIM], mask[None].to(self.device), state[:, 0, SHAPE], given)
        noise = draw_noise(1, size, torch.Generator().manual_seed(seed), _SHAPE_VARIETY).to(self.device)
        guidance = model.config.guidance if guidance is None else guidance
        state = sample_state(model, prompt, noise, known, steps or model.config.steps, guidance)
        return decode((state[0, :frames] * model.scale + model.mean)[:, :MOTION_DIM].cpu().numpy(), betas)

    def complete(
        self,
        prompt: Prompt,
        constraint: Constraint,
        seed: int,
        steps: int | None = None,
        guidance: float | None = None,
        cleanup: bool = True,
    ) -> Clip:
        """A clip that has every known value exactly, and follows the prompt elsewhere."""
        return finish(self.sample(prompt, constraint, seed, steps, guidance), constraint, cleanup)

    @torch.inference_mode()
    def _chunk(self, requests: Sequence[Request]) -> list[Clip]:
        config = self.model.config
        words = self.encoder.encode([r.motion for r in requests] + [r.who.words for r in requests]).to(self.device)
        rows = list(range(len(requests)))
        prompt = Prompt(words[rows], words[[len(rows) + row for row in rows]])
        # Captioned spans are cut close to their action, so the usual length gets a little room.
        usual = (self.model.fusion(prompt).log_seconds.exp() + 0.2).clamp(2, WINDOW_FRAMES / FPS).tolist()
        alike: dict[tuple[int, int, float], list[int]] = defaultdict(list)
        for row, request in enumerate(requests):
            frames = round(FPS * (request.seconds or round(usual[row] / 0.4) * 0.4))
            alike[
                frames, request.steps or config.steps, config.guidance if request.guidance is None else request.guidance
            ].append(row)
        clips = {}
        for (frames, steps, guidance), group in alike.items():
            size = max(1, _BATCH_FRAMES.get(self.device.type, _ACCELERATOR_FRAMES) // min(frames, WINDOW_FRAMES))
            for batch in (group[start : start + size] for start in range(0, len(group), size)):
                own = Prompt(prompt.motion[batch], prompt.identity[batch])
                states = self._sample([requests[row] for row in batch], own, frames, steps, guidance)
                for row, state in zip(batch, states, strict=True):
                    clips[row] = self._finish(state, requests[row], steps, guidance)
        return [clips[row] for row in rows]

    def _sample(self, requests: list[Request], prompt: Prompt, frames: int, steps: int, guidance: float) -> State:
        """A clip longer than the model's window is made in windows, each starting on the end of the last."""
        # Noise comes from the CPU, so that a seed means the same on every device.
        generators = [torch.Generator().manual_seed(request.seed) for request in requests]
        windows = 1 if frames <= WINDOW_FRAMES else math.ceil((frames - _OVERLAP) / (_LONG_WINDOW - _OVERLAP))
        patch = self.model.config.frames_per_token
        size = patch * math.ceil(max((frames - _OVERLAP) / windows + _OVERLAP, _FEWEST_FRAMES) / patch)

        def noise() -> Tensor:
            return torch.cat([draw_noise(1, size, generator, _SHAPE_VARIETY) for generator in generators]).to(
                self.device
            )

        def fixed(betas: Tensor, rows: list[bool]) -> Known:
            pairs = zip(requests, betas.cpu().numpy(), strict=True)
            shapes = np.stack([impose(own if r.body is None else r.body, r.who.stated) for r, own in pairs])
            return Known(betas=torch.from_numpy(shapes).to(betas), betas_mask=torch.tensor(rows, device=self.device))

        given = [request.body is not None for request in requests]
        stated = [known or bool(request.who.stated) for known, request in zip(given, requests, strict=True)]
        known = fixed(torch.zeros(len(requests), BETAS, device=self.device), given) if any(given) else Known()
        parts = [sample_state(self.model, prompt, noise(), known, steps, guidance, lambda betas: fixed(betas, stated))]
        fade = torch.linspace(0, 1, _OVERLAP, device=self.device)[:, None]
        for _ in range(windows - 1):
            ending = parts[-1][:, -_OVERLAP:]
            motion = F.pad(ending[..., :MOTION_DIM], (0, 0, 0, size - _OVERLAP))
            mask = (torch.arange(size, device=self.device) < _OVERLAP)[:, None].expand_as(motion)
            known = Known(motion, mask, ending[:, 0, SHAPE], mask[:, 0, 0])
            following = sample_state(self.model, prompt, noise(), known, steps, guidance)
            ending.lerp_(following[:, :_OVERLAP], fade)
            parts.append(following[:, _OVERLAP:])
        return (torch.cat(parts, 1)[:, :frames] * self.model.scale + self.model.mean).cpu()

    def _finish(self, state: Tensor, request: Request, steps: int, guidance: float) -> Clip:
        if not state.isfinite().all():
            raise IamError("The checkpoint gave values that are not finite. It is damaged, or its training diverged.")
        clip = at_origin(decode(state[:, :MOTION_DIM].numpy(), state[0, SHAPE].numpy().copy()))
        if request.cleanup:
            clip = clean_up(clear_arms(clip), skeleton_of(clip.betas))
        meta = {"motion": request.motion, "identity": request.identity, "seed": request.seed, "checkpoint": self.hash}
        return replace(clip, meta=meta | {"steps": steps, "guidance": guidance, "cleanup": request.cleanup})


def run_jobs(jobs: Sequence[Job]) -> Iterator[Clip]:
    """One clip a job, in order, with each model loaded once."""
    load, runs = cache(Generator), groupby(jobs, lambda job: job.model)
    return chain.from_iterable([load(*model).generate([job.request for job in run]) for model, run in runs])
