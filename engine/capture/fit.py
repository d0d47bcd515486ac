"""Fit one skeleton with fixed bone lengths to the points in the picture, starting from the lifter's guess."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from iam_cli.engine.capture.lifter import Lifted
from iam_cli.engine.capture.marks import MARKS, MIRRORED, View, joints_from, marks_from, project
from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.clip import FLIP
from iam_cli.engine.motion.rotations import Array, from_6d

_PARENTS = list(sk.PARENTS[1:])
_HINGES = [joint - 1 for joint in sk.KNEES + sk.ELBOWS]
_NEARNESS = 1 / 4.5  # the usual distance from the camera, in metres
# How far each pair of marks strays from its place on a body, in metres.
_SCATTER = (
    torch.tensor([3.0, 2.0, 1.6, 2.0, 2.2, 1.8, 1.8, 1.6, 3.0, 3.0, 2.0, 1.5, 1.5]).repeat_interleave(2)[:MARKS] / 100
)
# How far each joint is let turn from the lifter's guess, in radians.
_PLAY = torch.tensor([30, 30, 6, 30, 30, 6, 15, 15, 6, 3, 3, 10, 7, 7, 12, 30, 30, 35, 35, 15, 15]) / 100


@dataclass(frozen=True)
class Weights:
    points: float = 3.0
    places: float = 0.5
    turns: float = 1.0
    smooth: float = 0.8
    feet: float = 0.5
    limits: float = 1.0
    prior: float = 3.0
    body: float = 4.0


WEIGHTS = Weights()


@dataclass(frozen=True, eq=False)
class Fitted:
    """In the axes of the camera that is aimed at the hips."""

    orientations: Float[Array, "frames 22 3 3"]
    up: Float[Array, "frames 3"]
    drift: Float[Array, "frames 2"]  # how far the pelvis moved across the picture, in the skeleton's metres
    flat: Float[Array, "frames 22 2"]  # the joints, in the view's own units


def _local(orientations: Tensor) -> Tensor:
    return orientations[:, _PARENTS].mT @ orientations[:, 1:]


def _soft(squares: Tensor) -> Tensor:
    """Quadratic for small errors and nearly linear for large ones."""
    return (2 * (1 + squares).sqrt() - 2).sum()


def _bends(values: Tensor) -> Tensor:
    return values[2:] - 2 * values[1:-1] + values[:-2]


class Fit:
    """Every term is a sum of squared errors, each in units of its expected size."""

    def __init__(self, view: View, lifted: Lifted, skeleton: sk.Skeleton, mark_offsets: Tensor) -> None:
        self.view, self.lifted, self.skeleton, self.mark_offsets = view, lifted, skeleton, mark_offsets
        self.offsets, self.seen = torch.from_numpy(skeleton.offsets), torch.from_numpy(view.flat)
        visibility, sharpness, inside = torch.from_numpy(view.confidence).unbind(-1)
        self.trust = inside * (0.3 + 0.7 * visibility) * sharpness**2
        self.start, self.start_local = joints_from(lifted.orientations, self.offsets), _local(lifted.orientations)
        self.planted = lifted.contacts[:, :2].sigmoid().prod(1)
        frames = len(self.seen)
        shapes = {"turns": (frames, sk.JOINTS, 6), "camera": (frames, 3), "bones": (sk.JOINTS, 1), "marks": (MARKS, 3)}
        self.free = {name: torch.zeros(shape) for name, shape in (shapes | {"up": (3,), "nearness": ()}).items()}
        self.strides = {"turns": 0.02, "camera": 0.006, "bones": 0.006, "marks": 0.002, "up": 0.01, "nearness": 0.01}
        # The camera starts where it best lays the lifter's marks on the points.
        flat = project(marks_from(self.start, lifted.orientations, mark_offsets), _NEARNESS)
        weights = (self.trust + 1e-3)[..., None] / (self.trust + 1e-3).sum(1)[:, None, None]
        own, theirs = ((points * weights).sum(1, keepdim=True) for points in (flat, self.seen))
        spreads = [((points**2) * weights).sum((1, 2)) + 1e-6 for points in (self.seen - theirs, flat - own)]
        zoom = (spreads[0] / spreads[1]).sqrt()[:, None]
        self.free["camera"] = torch.cat([theirs[:, 0] - zoom * own[:, 0], zoom.log()], 1)

    def _pose(self) -> tuple[Tensor, Tensor]:
        orientations = from_6d(self.lifted.orientations[..., :2, :].flatten(-2) + self.free["turns"])
        return orientations, torch.nn.functional.normalize(self.lifted.up + self.free["up"], dim=-1)

    def _own_joints(self, orientations: Tensor) -> Tensor:
        """With the filmed person's proportions, which are the same on both sides and in every frame."""
        return joints_from(orientations, self.offsets * (1 + self.free["bones"] + self.free["bones"][sk.MIRRORED]))

    def _flat(self, points: Tensor) -> Tensor:
        camera = self.free["camera"][:, None]
        return project(points, _NEARNESS + self.free["nearness"]) * camera[..., 2:].exp() + camera[..., :2]

    def _loss(self, prior: Tensor | None) -> Tensor:
        free, w = self.free, WEIGHTS
        orientations, up = self._pose()
        joints, local = joints_from(orientations, self.offsets), _local(orientations)
        own_marks = self.mark_offsets + free["marks"] + free["marks"][MIRRORED] * torch.from_numpy(FLIP)
        marks = marks_from(self._own_joints(orientations), orientations, own_marks)
        misses = (self._flat(marks) - self.seen).square().sum(-1) / _SCATTER**2
        loss = w.points * _soft(self.trust * misses)
        loss = loss + w.places * 3 * (((joints - self.start) / self.lifted.doubt).square().sum(-1) / 3).log1p().sum()
        loss = loss + w.turns * _soft((local - self.start_local).square().sum((2, 3)) / (2 * _PLAY**2))
        if prior is not None:
            loss = loss + w.prior * _soft((local - prior).square().sum((2, 3)) / (2 * _PLAY**2))
        # A knee or an elbow turns about one axis, and one way.
        knees, elbows = local[:, _HINGES[:2]], local[:, _HINGES[2:]]
        starts = self.start_local[:, _HINGES]
        off_axis = (knees - starts[:, :2])[..., 0, :].square().sum() + (elbows - starts[:, 2:])[
            ..., 1, :
        ].square().sum()
        sines = torch.cat([knees[..., 2, 1], elbows[..., 2, 0] * torch.from_numpy(sk.SIDES)], 1)
        loss = loss + w.limits * (off_axis + (-sines - 0.05).relu().square().sum()) / 0.08**2

        # Two planted feet are on one floor, and stay as far apart as they were.
        apart = joints[:, sk.TOES[0]] - joints[:, sk.TOES[1]]
        loss = loss + w.feet * _soft(self.planted**2 * ((apart * up).sum(-1) / 0.012) ** 2)
        loss = loss + w.feet * _soft(
            self.planted[1:] * self.planted[:-1] * (apart.diff(dim=0) / 0.004).square().sum(-1)
        )
        loss = loss + w.smooth * _soft((_bends(joints) / 0.006).square().sum(-1))
        loss = loss + w.smooth * _soft((_bends(orientations) / 0.04).square().sum((2, 3)))
        loss = loss + (free["camera"][:, 2].diff() / 0.006).square().sum()
        # Errors last for many frames, so the frames count as fewer witnesses than they are.
        shared = {"bones": 0.04, "marks": 0.008, "up": 0.06, "nearness": 0.1}
        return loss + w.body * (1 + len(joints) / 6) * sum(
            (free[name] / size).square().sum() for name, size in shared.items()
        )

    def run(self, steps: int, prior: Float[Array, "frames 22 3 3"] | None = None) -> Fitted:
        """Go on fitting. `prior` holds likely rotations. Adam is written out, as torch.optim is slow to import."""
        likely = None if prior is None else torch.from_numpy(prior[:, 1:])
        moments = {name: torch.zeros(2, *value.shape) for name, value in self.free.items()}
        for step in range(1, steps + 1):
            with torch.enable_grad():
                slopes = torch.autograd.grad(self._loss_of_free(likely), list(self.free.values()))
            rate = min(step / 3, 1) * (0.5 + 0.5 * math.cos(math.pi * step / (steps + 1)))
            for (name, value), slope in zip(self.free.items(), slopes, strict=True):
                mean, square = moments[name][0].lerp_(slope, 0.2), moments[name][1].lerp_(slope**2, 0.02)
                move = mean / (1 - 0.8**step) / ((square / (1 - 0.98**step)).sqrt() + 1e-3)
                self.free[name] = value.detach() - rate * self.strides[name] * move
        orientations, up = self._pose()
        camera = self.free["camera"].numpy()
        drift = (self.view.drift + np.diff(camera[:, :2], axis=0, prepend=camera[:1, :2])) / np.exp(camera[:, 2:])
        return Fitted(orientations.numpy(), up.numpy(), drift, self._flat(self._own_joints(orientations)).numpy())

    def _loss_of_free(self, prior: Tensor | None) -> Tensor:
        for value in self.free.values():
            value.requires_grad_()
        return self._loss(prior)
