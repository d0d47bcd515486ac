"""The same build in another body model: both meshes are measured alike, and betas are solved to agree.

The models share no vertices, and put their joints at different places in the flesh, so the skin is what is compared.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count

import numpy as np
from jaxtyping import Float, Int

from iam_cli.engine.body.measurements import girth, is_human
from iam_cli.engine.body.model import body_model, shaped
from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.clip import BETAS
from iam_cli.engine.motion.rotations import Array, cross, dot, length

# Horizontal cuts, as shares of the body's height: of the left leg from calf to thigh, and from seat to bust.
_LEG_CUTS, _TRUNK_CUTS = (0.2, 0.29, 0.35, 0.41), (0.5, 0.54, 0.58, 0.62, 0.66, 0.7, 0.73)
_ARM_CUTS = (0.35, 0.65)  # across the left arm, as shares of the way from shoulder to wrist
_ARMS = sk.SHOULDERS + sk.ELBOWS + sk.WRISTS
_FRAME = 6  # the first measures are of height and bones; the rest are of flesh
_LARGEST = 8.0  # norm of the betas; beyond it no model looks like a person


@dataclass(frozen=True, eq=False)
class ShapeSpace:
    """A model's T-posed bodies. The leading axis is the mean, then components whose betas have unit variance."""

    vertices: Float[Array, "terms vertices 3"]
    rest: Float[Array, "terms 22 3"]
    faces: Int[Array, "faces 3"]
    bones: Int[Array, "vertices"]  # the joint that moves each vertex most

    def body(self, betas: Float[Array, "betas"]) -> tuple[Float[Array, "vertices 3"], Float[Array, "22 3"]]:
        """Vertices and joints. Betas that are left out are zero, and those past the model's last are dropped."""
        betas = betas[: len(self.rest) - 1]
        return shaped(self.vertices[: len(betas) + 1], betas), shaped(self.rest[: len(betas) + 1], betas)

    @cached_property
    def _edges(self) -> dict[str, Int[Array, "2 edges"]]:
        edges = np.concatenate([self.faces[:, :2], self.faces[:, 1:], self.faces[:, ::2]]).astype(int)
        arm, left = np.isin(self.bones, _ARMS), self.vertices[0, :, 0] > self.rest[0, sk.PELVIS, 0]
        parts = {"trunk": ~arm, "leg": ~arm & left, "arm": arm & left}
        return {name: np.ascontiguousarray(edges[part[edges].all(1)].T) for name, part in parts.items()}

    def _cuts(self, part: str, vertices: Array, levels: Array) -> Iterator[Float[Array, "points 3"]]:
        """Where planes at these heights cut a part's edges; NaN where one cuts none."""
        edges = self._edges[part]
        low, high = vertices[:, 1][edges]
        for level in levels:
            cut = np.flatnonzero((low < level) != (high < level))
            start, end = vertices[edges[:, cut]]
            ring = start + ((level - low[cut]) / (high[cut] - low[cut]))[:, None] * (end - start)
            yield ring if len(cut) > 4 else np.full((1, 3), np.nan)

    def measure(self, betas: Float[Array, "betas"]) -> Float[Array, "2 measures"]:
        """Lengths in metres, and how far two models may differ in each for one person."""
        vertices, rest = self.body(betas)
        sole, height = vertices[:, 1].min(), np.ptp(vertices[:, 1])
        a, b, c = (vertices - rest[sk.PELVIS])[self.faces.T]
        bulk = np.sqrt(abs(dot(a, cross(b, c)).sum()) / 6 / height)
        shoulders, elbows, wrists = rest[sk.SHOULDERS], rest[sk.ELBOWS], rest[sk.WRISTS]
        width = length(shoulders[0] - shoulders[1])
        rows = [(height, 0.001), (width, 0.03)]
        rows += [(width + (length(elbows - shoulders) + length(wrists - elbows)).sum(), 0.02)]
        rows += [(rest[joints, 1].mean() - sole, 0.03) for joints in (sk.KNEES, sk.HIPS, sk.SHOULDERS)]
        rows += [(bulk, 0.001)]
        for ring in self._cuts("trunk", vertices, sole + height * np.array(_TRUNK_CUTS)):
            rows += [(girth(ring), 0.01), (np.ptp(ring[:, 0]), 0.008), (np.ptp(ring[:, 2]), 0.008)]
        rows += [(girth(ring), 0.015) for ring in self._cuts("leg", vertices, sole + height * np.array(_LEG_CUTS))]
        along = shoulders[0, 0] + (wrists[0, 0] - shoulders[0, 0]) * np.array(_ARM_CUTS)
        rows += [(girth(ring), 0.015) for ring in self._cuts("arm", vertices[:, [1, 0, 2]], along)]
        return np.array(rows).T

    @cached_property
    def _slopes(self) -> Float[Array, "betas measures"]:
        steps = np.eye(min(len(self.rest) - 1, BETAS), dtype=np.float32)
        return np.nan_to_num([(self.measure(step)[0] - self.measure(-step)[0]) / 2 for step in steps])

    def fit(self, measured: Float[Array, "2 measures"]) -> Float[Array, "betas"]:
        """The most ordinary body, on ten betas at most, that measures about the same."""
        wanted, tolerances = measured
        slopes, betas = self._slopes / tolerances, np.zeros(len(self._slopes), np.float32)
        for step in range(8):
            miss = (wanted - self.measure(betas)[0]) / tolerances
            # What this model cannot reach, such as the volume of an open mesh, must not drag the rest with it.
            trust = np.nan_to_num(1 / (1 + (miss / max(4, 200 / 3**step)) ** 2))
            trust[0] = 1  # the height
            pull = slopes * trust
            stiffness, goal = pull @ slopes.T, pull @ (np.nan_to_num(miss) + betas @ slopes)
            # Holding an extreme body back by its prior, and not by scaling its betas, keeps its height.
            tries = (np.linalg.solve(stiffness + 2.0**power * np.eye(len(betas)), goal) for power in count())
            betas = next(each for each in tries if not np.linalg.norm(each) > _LARGEST).astype(np.float32)
        return betas


@cache
def own_space() -> ShapeSpace:
    model = body_model()
    bones = np.take_along_axis(model.skin_joints, model.skin_weights.argmax(1)[:, None], 1)[:, 0]
    return ShapeSpace(model.vertices, model.rest, model.faces, bones)


def own_betas(measured: Float[Array, "2 measures"]) -> Float[Array, "10"]:
    """Our nearest body. Flesh that no person has, as on a stick figure, is left out of the fit."""
    if is_human(betas := own_space().fit(measured)):
        return betas
    frame = measured.copy()
    frame[0, _FRAME:] = np.nan
    return own_space().fit(frame)
