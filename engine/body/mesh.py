"""Skinned, coloured meshes of one body: its skin, or its bones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from iam_cli.engine.body.model import REGIONS, body_model, shaped, skeleton_of
from iam_cli.engine.motion.rotations import Array, X, Y, Z, cross, frame, length, unit
from iam_cli.engine.motion.skeleton import JOINT_NAMES, PARENTS

_CLOTHES = {"skin": (214, 178, 150), "shirt": (62, 128, 190), "trousers": (84, 92, 110), "shoes": (205, 92, 60)}
_BONES = {"left": (62, 128, 190), "right": (222, 110, 60)}
_OCTAHEDRON = np.array([0 * X, X, 0.2 * X + Y, 0.2 * X + Z, 0.2 * X - Y, 0.2 * X - Z])
_OCTAHEDRON_FACES = np.array([f for a, b in ((2, 3), (3, 4), (4, 5), (5, 2)) for f in ((0, b, a), (1, a, b))])


@dataclass(frozen=True, eq=False)
class Mesh:
    """In the T-pose, standing on y = 0. Faces are counter-clockwise from outside."""

    vertices: Float[Array, "vertices 3"]
    faces: Int[Array, "faces 3"]
    joints: Int[Array, "vertices 4"]
    weights: Float[Array, "vertices 4"]
    colours: Float[Array, "vertices 3"]  # sRGB, 0 to 255

    @cached_property
    def normals(self) -> Float[Array, "vertices 3"]:
        a, b, c = self.vertices[self.faces.T]
        sums = [np.bincount(self.faces.ravel(), axis.repeat(3), len(self.vertices)) for axis in cross(b - a, c - a).T]
        return unit(np.stack(sums, 1) * 1e4).astype(np.float32)


def skin_mesh(betas: Float[Array, "10"]) -> Mesh:
    model = body_model()
    colours = np.array([_CLOTHES[region] for region in REGIONS], np.float32)[model.regions]
    return Mesh(shaped(model.vertices, betas), model.faces, model.skin_joints, model.skin_weights, colours)


def bone_mesh(betas: Float[Array, "10"]) -> Mesh:
    """One spindle a bone: blue on the left, orange on the right."""
    skeleton = skeleton_of(betas)
    owners = [*PARENTS[1:], *skeleton.tips]
    spans = np.array([*skeleton.offsets[1:], *skeleton.tips.values()])
    sizes = np.stack([length(spans), *[np.clip(0.14 * length(spans), 0.018, 0.04)] * 2], 1)
    vertices = (_OCTAHEDRON * sizes[:, None]) @ frame(spans, X + Y + Z).mT + skeleton.rest[owners, None]
    faces = _OCTAHEDRON_FACES + len(_OCTAHEDRON) * np.arange(len(owners))[:, None, None]
    joints = np.repeat(owners, len(_OCTAHEDRON))
    colours = [_BONES.get(JOINT_NAMES[joint].partition("_")[0], (150, 155, 165)) for joint in joints]
    first = np.tile(np.eye(4, dtype=np.float32)[0], (len(joints), 1))
    return Mesh(
        vertices.reshape(-1, 3).astype(np.float32),
        faces.reshape(-1, 3).astype(np.uint16),
        (joints[:, None] * first).astype(np.uint8),
        first,
        np.array(colours, np.float32),
    )
