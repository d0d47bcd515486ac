"""One training loop for every model: optimiser, weight averaging, budget, validation and checkpoints."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor, nn

from iam_cli.engine.errors import IamError
from iam_cli.engine.progress import Progress, silent
from iam_cli.engine.training.state import Run, Trainee

SAVE_SECONDS = 120
_WARM_UP_STEPS = 100


class Task(Protocol):
    """What the loop needs of a model. Both losses depend on their arguments and the weights alone."""

    @property
    def model(self) -> nn.Module: ...

    def hidden_matrices(self) -> list[nn.Parameter]: ...

    def loss(self, step: int) -> Tensor: ...

    def validate(self, model: Any) -> float | None: ...

    def save(self, path: Path, model: Any, training: Mapping[str, Any]) -> None: ...


@dataclass(frozen=True)
class Budget:
    """The whole run's length, earlier sittings included. Exactly one of the two is set."""

    steps: int | None = None
    minutes: float | None = None

    def spent(self, step: int, seconds: float) -> float:
        return step / self.steps if self.steps else seconds / (60 * (self.minutes or 0))


def train(task: Task, run: Run, budget: Budget, rate: float, resume: bool, progress: Progress = silent) -> None:
    trainee = Trainee(task.model, task.hidden_matrices())
    step, seconds = run.restore(trainee) if resume else (0, 0.0)
    began, saved, losses = time.monotonic() - seconds, seconds, list[float]()

    def checkpoint() -> None:
        task.save(run.weights, trainee.average, {"steps": step, "minutes": round(seconds / 60, 1)})
        run.store(trainee, step, seconds)
        run.log(step, seconds, sum(losses) / len(losses), task.validate(trainee.average))
        losses.clear()

    while (spent := budget.spent(step, seconds)) < 1:
        loss = task.loss(step)
        loss.backward()
        size = nn.utils.clip_grad_norm_(task.model.parameters(), 1.0)
        if not size.isfinite():
            raise IamError(f"The loss is not finite at step {step}. The last checkpoint is intact; try a lower --rate.")
        # Constant for the first half of the budget, then falling linearly to zero.
        trainee.update(rate * min((step + 1) / _WARM_UP_STEPS, 1, 2 * (1 - spent)), step)
        step, seconds = step + 1, time.monotonic() - began
        losses.append(loss.item())
        progress(
            f"Step {step}, loss {sum(losses[-20:]) / len(losses[-20:]):.3f}", min(budget.spent(step, seconds), 1), 1
        )
        # Saves come early at first, so that even a short run that is killed has something to resume.
        if seconds - saved > min(SAVE_SECONDS, max(saved, 2.0)):
            checkpoint()
            saved = seconds
    if losses:
        checkpoint()
