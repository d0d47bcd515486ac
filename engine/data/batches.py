"""Training batches: spans drawn by class, each fitted to a fresh body, grouped by length with no padding.

A batch is a function of the seed and the step alone, so a resumed run sees what an unbroken one would.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from iam_cli.engine.body.fitting import fit_poses, time_scale
from iam_cli.engine.body.model import skeleton_of
from iam_cli.engine.body.population import population
from iam_cli.engine.conditioning.fusion import Prompt
from iam_cli.engine.conditioning.text import Words
from iam_cli.engine.data.dataset import Dataset, Span, Take
from iam_cli.engine.data.embeddings import Embeddings, mirror_text
from iam_cli.engine.motion.clip import FPS, Clip, sample
from iam_cli.engine.motion.features import MOTION_DIM, SHAPE, STATE_DIM, WINDOW_FRAMES, encode, mirror_features
from iam_cli.engine.motion.rotations import Array

# Fitting a batch to its bodies costs about as much as a training step. So a round of batches is fitted once and
# seen several times, mirrored every other time, and always with new captions, dropout and noise.
ROUND, PASSES = 48, 8
_STEADY_SECONDS = 6.0  # how long an action with no natural end is taken to last
_GRID = 4  # every length is a multiple of this many frames


@dataclass(frozen=True, eq=False)
class Batch:
    state: Float[Tensor, "batch frames 282"]  # not normalised
    offsets: Float[Tensor, "batch 22 3"]
    prompt: Prompt
    seconds: Float[Tensor, "batch"]  # each action's natural length
    shape_given: Bool[Tensor, "batch"]


@dataclass(frozen=True)
class _Draw:
    span: Span
    person: int
    start: float  # in the take
    seconds: float  # of the take
    frames: float  # that it should fill, holding its last pose for those left over
    pace: float  # seconds of the take in each second of the clip


def _rests_at(clip: Clip, time: float) -> bool:
    ends = sample(clip, np.array([time - 0.2, time]), FPS)
    return bool(np.abs(np.diff(ends.root, axis=0)).max() < 0.03 and np.abs(np.diff(ends.rotations, axis=0)).max() < 0.2)


class Batches:
    def __init__(self, dataset: Dataset, embeddings: Embeddings, spans: list[Span], frames: int, seed: int) -> None:
        self.dataset, self.embeddings, self.spans, self.frames, self.seed = dataset, embeddings, spans, frames, seed
        self.people = population(len(dataset.identities))
        sizes = Counter(span.action for span in spans)
        # Rare classes are drawn more often than their share, and so are the clean examples made for simple requests.
        weights = np.array([sizes[span.action] ** -0.6 * span.weight * (1 if span.captions else 1.8) for span in spans])
        self._odds = np.cumsum(weights / weights.sum())
        self._unpack = cache(Take.unpack)
        self._round = -1
        self._groups: list[list[_Draw]] = []
        self._fitted: dict[int, tuple[Array, Array]] = {}

    def _draw(self, rng: np.random.Generator) -> _Draw:
        span = self.spans[int(np.searchsorted(self._odds[:-1], rng.random()))]
        index = int(rng.integers(len(self.people)))
        clip, person = self._unpack(self.dataset.takes[span.take]), self.people[index]
        pace = rng.uniform(0.94, 1.06) / time_scale(clip.betas, person.betas, person.age)
        longest, roll = WINDOW_FRAMES / FPS * pace, rng.random()
        share = rng.uniform(0.7, 1) if roll < 0.25 else 1.0
        seconds = min(span.seconds, longest, rng.triangular(0.8, 5, 10.5) if span.steady else share * span.seconds)
        start = span.start + rng.random() * (span.seconds - seconds)
        # Users ask for more time than an action takes: it then ends, and the figure stays as it is.
        held = rng.uniform(0, 4) if roll > 0.75 and not span.steady and _rests_at(clip, start + seconds) else 0.0
        return _Draw(span, index, start, seconds, min((seconds + held) / pace * FPS, WINDOW_FRAMES), pace)

    def _plan(self, number: int) -> None:
        rng = np.random.default_rng([self.seed, number])
        draws, total = [], 0.0
        while total < ROUND * self.frames:
            draws.append(self._draw(rng))
            total += draws[-1].frames
        draws.sort(key=lambda draw: draw.frames)
        ends = np.cumsum([draw.frames for draw in draws])
        cuts = [0, *np.searchsorted(ends, np.arange(1, ROUND) * total / ROUND), len(draws)]
        self._groups = [draws[a:b] for a, b in zip(cuts, cuts[1:], strict=False) if b > a]
        self._round, self._fitted = number, {}

    def _fit(self, draws: list[_Draw]) -> tuple[Array, Array]:
        frames = max(2, round(draws[len(draws) // 2].frames / _GRID)) * _GRID
        states, offsets = np.empty((len(draws), frames, STATE_DIM), np.float32), []
        for state, draw in zip(states, draws, strict=True):
            person = self.people[draw.person]
            times = np.arange(frames) * np.clip(draw.frames / frames, 0.85, 1.15) * draw.pace / FPS
            if times[-1] > draw.seconds:
                ease = 0.15
                times = times - ease * np.logaddexp(0, (times - draw.seconds) / ease)
            source = sample(self._unpack(self.dataset.takes[draw.span.take]), draw.start + times, FPS)
            skeleton = skeleton_of(person.betas)
            state[:, :MOTION_DIM] = encode(fit_poses(source, person.betas, person.age), skeleton)
            state[:, SHAPE] = person.betas
            offsets.append(skeleton.offsets)
        return states, np.stack(offsets)

    def described(self, count: int, rng: np.random.Generator) -> tuple[Words, Float[Tensor, "count 10"]]:
        """Identity sentences and their bodies, with no motion."""
        people = rng.integers(len(self.people), size=count)
        sentences = [row[rng.integers(len(row))] for row in (self.dataset.identities[person] for person in people)]
        return self.embeddings.lookup(sentences), torch.from_numpy(
            np.stack([self.people[person].betas for person in people])
        )

    def __call__(self, step: int) -> Batch:
        number, within = divmod(step, ROUND * PASSES)
        if number != self._round:
            self._plan(number)
        lap, place = divmod(within, ROUND)
        group = int(np.random.default_rng([self.seed, number, lap]).permutation(ROUND)[place]) % len(self._groups)
        draws = self._groups[group]
        if group not in self._fitted:
            self._fitted[group] = self._fit(draws)
        states, offsets = self._fitted[group]
        states = states.copy()
        rng = np.random.default_rng([self.seed, number, lap, place])
        mirrored = (np.arange(len(draws)) + lap) % 2 == 1
        states[mirrored, :, :MOTION_DIM] = mirror_features(states[mirrored, :, :MOTION_DIM])
        shape_given = rng.random(len(draws)) < 0.25
        captions, identities = [], []
        for draw, mirror, given in zip(draws, mirrored, shape_given, strict=True):
            span, person, sentences = draw.span, self.people[draw.person], self.dataset.identities[draw.person]
            texts = (
                span.captions
                if span.captions and (not span.extra_captions or rng.random() < 0.35)
                else span.extra_captions
            )
            caption = texts[rng.integers(len(texts))]
            captions.append("" if rng.random() < 0.1 else mirror_text(caption) if mirror else caption)
            # With no identity and no shape the model should make an ordinary adult, so only those go unnamed.
            unnamed = rng.random() < 0.35 and (person.ordinary or (given and person.age < 55))
            identities.append("" if unnamed else sentences[rng.integers(len(sentences))])
        seconds = [
            min(draw.span.seconds, _STEADY_SECONDS if draw.span.steady else WINDOW_FRAMES / FPS) for draw in draws
        ]
        prompt = Prompt(self.embeddings.lookup(captions), self.embeddings.lookup(identities))
        return Batch(
            torch.from_numpy(states),
            torch.from_numpy(offsets),
            prompt,
            torch.tensor(seconds),
            torch.from_numpy(shape_given),
        )
