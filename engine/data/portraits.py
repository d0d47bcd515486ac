"""Pictures of sampled bodies, and their CLIP tokens: `portraits.safetensors` in a dataset folder."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from jaxtyping import Float
from PIL import Image

from iam_cli.engine.data.dataset import Dataset
from iam_cli.engine.motion import skeleton as sk
from iam_cli.engine.motion.clip import FPS, Clip
from iam_cli.engine.motion.rotations import IDENTITY, Array, X, Y, Z, about, from_axis_angle
from iam_cli.engine.rendering.pictures import Look, portrait
from iam_cli.engine.rendering.scene import Picture
from iam_cli.engine.rendering.snapshot import snapshot

Poses = Float[Array, "poses 22 3 3"]


def poses_of(dataset: Dataset, takes: int = 400, each: int = 12) -> Poses:
    """Frames from all over the training split."""
    rng = np.random.default_rng(0)
    chosen = rng.permutation(sorted({span.take for span in dataset.spans if span.split == "train"}))[:takes]
    return np.concatenate([rng.choice(dataset.takes[take].unpack().rotations, each) for take in chosen])


def _posing(rng: np.random.Generator) -> Float[Array, "22 3 3"]:
    """Standing for the camera, which motion capture seldom does."""
    rotations = from_axis_angle(rng.normal(0, 0.04, (sk.JOINTS, 3)).astype(np.float32))
    lowered = rng.uniform(1.05, 1.4) if rng.random() < 0.65 else rng.uniform(-1.2, 1.1)
    rotations[sk.COLLARS] = about(Z, 0.3 * min(lowered, 0) * -sk.SIDES)
    rotations[sk.SHOULDERS] = about(Z, rng.normal(lowered - 0.3 * min(lowered, 0), 0.06, 2) * -sk.SIDES)
    rotations[sk.ELBOWS] = about(Y, rng.exponential(0.4, 2).clip(0, 2.2) * -sk.SIDES)
    bend = rng.uniform(0, 1.3, 2) * (rng.random() < 0.2)
    rotations[sk.HIPS] = about(Z, (rng.exponential(0.12) - 0.04) * sk.SIDES) @ about(X, -bend)
    rotations[sk.KNEES] = about(X, bend)
    return rotations


def _shared(picture: Picture, rng: np.random.Generator) -> Picture:
    """After a trip through a chat or a web page."""
    file, scale = BytesIO(), rng.uniform(0.6, 1)
    size = (round(scale * picture.shape[1]), round(scale * picture.shape[0]))
    Image.fromarray(picture).resize(size).save(file, "JPEG", quality=int(rng.integers(60, 96)))
    return np.array(Image.open(file))


def plain_portrait(betas: Float[Array, "10"]) -> Picture:
    """What `iam render --portrait` draws."""
    return portrait(Clip(np.zeros((1, 3), np.float32), np.tile(IDENTITY, (1, sk.JOINTS, 1, 1)), betas, FPS), Look())


def varied_portrait(betas: Float[Array, "10"], poses: Poses, rng: np.random.Generator) -> Picture:
    rotations = _posing(rng) if rng.random() < 0.45 else poses[rng.integers(len(poses))]
    return snapshot(Clip(np.zeros((1, 3), np.float32), rotations[None], betas, FPS), rng)


def is_plain(number: int) -> bool:
    return number % 4 == 0


def training_portrait(number: int, bodies: Sequence[Array], poses: Poses) -> Picture:
    """Picture `number` of an endless series that goes round the bodies."""
    rng, betas = np.random.default_rng(number), bodies[number % len(bodies)]
    if not is_plain(number):
        return varied_portrait(betas, poses, rng)
    return _shared(plain_portrait(betas), rng) if rng.random() < 0.25 else plain_portrait(betas)
