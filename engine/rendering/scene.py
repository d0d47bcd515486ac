"""One lit figure over a floor."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from iam_cli.engine.body.mesh import Mesh
from iam_cli.engine.body.smpl import SmplModel, character_of
from iam_cli.engine.formats.pictures import Picture
from iam_cli.engine.motion.clip import Clip
from iam_cli.engine.motion.rotations import Array, Y, about, rotate, unit
from iam_cli.engine.motion.skeleton import bone_offsets, forward
from iam_cli.engine.rendering import raster
from iam_cli.engine.rendering.camera import Camera

# Both lights are placed relative to the camera.
_KEY, _FILL = unit(np.array([[-0.35, 0.85, 0.5], [0.6, 0.1, 0.8]], np.float32))


class Figure:
    """A clip made ready to draw."""

    def __init__(self, clip: Clip, bones: bool = False, model: SmplModel | None = None) -> None:
        self.clip = clip
        self._body = body = character_of(clip, model, bones)
        self.mesh: Mesh = body.mesh
        self.joints, orientations = forward(body.root, body.rotations, bone_offsets(body.rest))
        shifts = self.joints - rotate(orientations, body.rest)
        self._transforms = np.concatenate([orientations, shifts[..., None]], -1, dtype=np.float32)

    def skinned(self, frame: int) -> tuple[Float[Array, "vertices 3"], Float[Array, "vertices 3"]]:
        """World vertices and normals."""
        mesh, body = self.mesh, self._body
        if body.poser:
            mesh = replace(mesh, vertices=body.poser(body.rotations[frame]) + body.root[frame])
            return mesh.vertices, mesh.normals
        return raster.skin(mesh.vertices, mesh.normals, mesh.joints, mesh.weights, self._transforms[frame])

    def draw(self, frame: int, camera: Camera, floor: bool = True) -> Picture:
        vertices, normals = self.skinned(frame)
        key, fill = about(Y, camera.azimuth) @ _KEY, about(Y, camera.azimuth) @ _FILL
        light = 0.4 + 0.08 * normals[:, 1] + 0.5 * np.maximum(normals @ key, 0) + 0.27 * np.maximum(normals @ fill, 0)
        colours = np.minimum(self.mesh.colours * light[:, None], 255)
        size = (camera.height, camera.width)
        if floor:
            shadow, cast = np.zeros(size, np.float32), vertices - vertices[:, 1:2] * (key / key[1])
            no_colours, no_canvas = np.empty((len(cast), 0), np.float32), np.empty((*size, 0), np.uint8)
            raster.triangles(camera.project(cast), self.mesh.faces, no_colours, shadow, no_canvas)
            picture = raster.floor(camera.eye, np.linalg.inv(camera.projection), shadow)
        else:
            picture = np.full((*size, 3), raster.SKY, np.uint8)
        raster.paint(picture, camera.project(vertices, raster.SAMPLES), self.mesh.faces, colours)
        return picture
