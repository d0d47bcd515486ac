"""Fine-tuning that does not forget: beside the new clips, the model rehearses what it did before.

No old data is needed. A frozen copy makes a motion for an everyday prompt, and the model is held to that copy's
predictions on it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from iam_cli.engine.conditioning.fusion import Prompt
from iam_cli.engine.conditioning.known import Known
from iam_cli.engine.conditioning.text import text_encoder
from iam_cli.engine.data.batches import Batch
from iam_cli.engine.diffusion.denoiser import Denoiser
from iam_cli.engine.diffusion.loss import state_loss
from iam_cli.engine.diffusion.noise import draw_noise, training_levels
from iam_cli.engine.diffusion.sampler import sample_state
from iam_cli.engine.training.diffusion import DiffusionTask
from iam_cli.engine.training.task import Dice

_WEIGHT = 6.0  # a copy's predictions have none of the data's noise, so the same drift costs less
_NO_TEXT = 0.2  # guidance measures from the prediction with no text, so that must stay too


@dataclass(eq=False)
class TuningTask(DiffusionTask):
    PARAPHRASES = 0  # a few new captions would pull the reading of all others their way

    teacher: Denoiser = field(kw_only=True)
    prompts: Sequence[str] = field(kw_only=True)

    def _rehearsal(self, model: Denoiser, dice: Dice) -> Tensor:
        teacher, team = self.teacher, dice.team
        frames = 4 * int(dice.rng.integers(14, 52))
        rows = max(2, team.size, self.training.groups.frames // frames)
        texts = [
            text * (dice.rng.random() > _NO_TEXT) for text in dice.rng.choice(np.array(self.prompts, object), rows)
        ]
        motion = text_encoder(model.config.text_encoder).encode(team.own(texts)).to(team.device)
        prompt = Prompt(dice.blurred(motion, rows, model.fusion), self.training.described(rows, dice.rng)[0])
        first, second = (team.own(draw_noise(rows, frames, dice.generator)) for _ in range(2))
        levels = dice.send(training_levels(rows, dice.rng))
        with torch.no_grad(), self.precision():
            noisy = sample_state(teacher, prompt, first, Known(), 2, 2.0).lerp(second, levels[:, None, None])
            before = teacher.fusion(prompt)
            target = teacher(noisy, levels, teacher.context(before), Known()).float()
        with self.precision():
            now = model.fusion(prompt)
            predicted = model(noisy, levels, model.context(now), Known()).float()
        length = (now.log_seconds - before.log_seconds).float().square().mean()
        return (state_loss(predicted, target) + 0.05 * length) * len(noisy) / rows

    def measure(self, model: Denoiser, batch: Batch, dice: Dice) -> Tensor:
        new = super().measure(model, batch, dice)
        return new + _WEIGHT * self._rehearsal(model, dice) if model.training else new
