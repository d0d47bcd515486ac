"""How far a body is from the one that was asked for. Everything is measured on the unposed mesh."""

from functools import cache

import numpy as np
from jaxtyping import Float

from iam_cli.engine.body.measurements import measurement
from iam_cli.engine.body.model import body_model
from iam_cli.engine.motion.rotations import Array, cross, length

_TAPES = ("height", "chest", "waist", "hips")
SHAPE_ERRORS = ("beta_dist", *(f"{name}_mm" for name in _TAPES), "v2v_mm", "p2p20k_mm")
Betas = Float[Array, "bodies 10"]


@cache
def _surface() -> Float[Array, "10 20000 3"]:
    """The components at fixed points, spread by area so that the dense face and hands do not dominate."""
    model, rng = body_model(), np.random.default_rng(0)
    a, b, c = model.vertices[0, model.faces.T]
    areas = length(cross(b - a, c - a).astype(float))
    corners = model.faces[rng.choice(len(areas), 20_000, p=areas / areas.sum())]
    weights = rng.dirichlet(np.ones(3), len(corners)).astype(np.float32)
    return np.einsum("pc,kpcx->kpx", weights, model.vertices[1:, corners])


@cache
def _centred(on_surface: bool) -> Float[Array, "3 10 points"]:
    """The mesh is linear in the betas, so centring each component matches the centroids of any two bodies."""
    components = _surface() if on_surface else body_model().vertices[1:]
    return np.ascontiguousarray((components - components.mean(1, keepdims=True)).transpose(2, 0, 1))


def _distances(change: Float[Array, "10"], on_surface: bool) -> Float[Array, "points"]:
    return 1000 * np.sqrt(((change.astype(np.float32) @ _centred(on_surface)) ** 2).sum(0))


def vertex_errors(made: Betas, wanted: Betas) -> Float[Array, "vertices"]:
    """Each vertex's mean error, in millimetres."""
    return np.mean([_distances(change, False) for change in made - wanted], 0)


def shape_errors(made: Float[Array, "10"], wanted: Float[Array, "10"]) -> dict[str, float]:
    """Each of SHAPE_ERRORS."""
    tapes = (10 * np.ptp(measurement(f"{name}_cm", np.stack([made, wanted]))) for name in _TAPES)
    meshes = (_distances(made - wanted, on_surface).mean() for on_surface in (False, True))
    return dict(zip(SHAPE_ERRORS, map(float, (np.linalg.norm(made - wanted), *tapes, *meshes)), strict=True))
