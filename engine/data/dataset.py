"""A dataset is a folder: `motion.safetensors`, and a cache of text embeddings for each encoder."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from iam_cli.engine.body.model import BODY_MODEL
from iam_cli.engine.errors import IamError
from iam_cli.engine.files import reading
from iam_cli.engine.formats.tensors import read_tensors, write_tensors
from iam_cli.engine.motion.clip import Clip
from iam_cli.engine.motion.rotations import Array, from_quaternion, to_quaternion
from iam_cli.engine.motion.skeleton import JOINTS

MOTION_FILE = "motion.safetensors"
SPLITS = ("train", "val", "test")
_UNITS = 1500  # steps in a metre, and in the radius of a quaternion's stereographic projection


@dataclass(frozen=True, eq=False)
class Take:
    """One recording, packed at its own frame rate."""

    name: str
    fps: float
    frames: int
    betas: list[float]
    packed: bytes
    # Sentences about the real body in `betas`. Where there are some, training keeps that body.
    identities: list[str] = field(default_factory=list)
    identities: list[str] = field(default_factory=list)  # sentences for its own body, where that is a real one

    @classmethod
    def of(cls, name: str, clip: Clip) -> "Take":
        quaternions = to_quaternion(clip.rotations)
        projected = quaternions[..., :3] / (1 + quaternions[..., 3:])
        values = np.concatenate([clip.root, projected.reshape(len(clip), -1)], 1)
        changes = np.diff(np.round(values * _UNITS).astype("<i4"), axis=0, prepend=0).T
        # Small changes have empty high bytes, and with like bytes side by side they compress about fivefold.
        planes = np.ascontiguousarray((changes << 1) ^ (changes >> 31), "<i4").view(np.uint8).reshape(-1, 4).T
        return cls(name, clip.fps, len(clip), clip.betas.tolist(), zlib.compress(planes.tobytes()))

    def unpack(self) -> Clip:
        planes = np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape(4, -1)
        folded = np.ascontiguousarray(planes.T).view("<i4").reshape(-1, self.frames)
        values = (np.cumsum((folded >> 1) ^ -(folded & 1), axis=1).T / _UNITS).astype(np.float32, order="C")
        projected = values[:, 3:].reshape(self.frames, JOINTS, 3)
        quaternions = np.concatenate([2 * projected, 1 - (projected**2).sum(-1, keepdims=True)], -1)
        return Clip(values[:, :3], from_quaternion(quaternions), np.array(self.betas, np.float32), self.fps)


@dataclass(frozen=True)
class Span:
    """A captioned stretch of a take, in seconds."""

    take: int
    start: float
    end: float
    captions: list[str]  # as the captions table gave them
    extra_captions: list[str]  # model-labelled: rewordings, and sentences written from measurements
    action: str = ""  # a coarse class, for balancing
    split: str = "train"
    performer: str = ""
    steady: bool = False  # any part of it fits the captions
    derived: bool = False  # cut or looped from another span
    weight: float = 1.0  # how often it is drawn, relative to its due

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def cut(self, take: Clip) -> Clip:
        return take[round(self.start * take.fps) : round(self.end * take.fps) + 1]


@dataclass(frozen=True, eq=False)
class Dataset:
    takes: list[Take]
    spans: list[Span]
    identities: list[list[str]]  # sentences for the first people of the body's population


def _bytes(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8)


def save_dataset(folder: Path, dataset: Dataset) -> None:
    takes = [{**vars(take), "packed": len(take.packed)} for take in dataset.takes]
    index = {"takes": takes, "spans": [asdict(span) for span in dataset.spans], "identities": dataset.identities}
    arrays = {
        "index": _bytes(zlib.compress(json.dumps(index).encode())),
        "frames": _bytes(b"".join(take.packed for take in dataset.takes)),
    }
    write_tensors(folder / MOTION_FILE, "dataset", {"body_model": BODY_MODEL}, arrays)


def load_dataset(folder: Path) -> Dataset:
    path = folder / MOTION_FILE
    if not path.is_file():
        raise IamError(f"{folder} is not a dataset: it holds no {MOTION_FILE}. Make one with `iam prepare`.")
    _, arrays = read_tensors(path, "dataset")
    with reading(path, "a dataset", zlib.error, ValueError, KeyError, TypeError):
        index = json.loads(zlib.decompress(arrays["index"].tobytes()))
        blobs = np.split(arrays["frames"], np.cumsum([take["packed"] for take in index["takes"]])[:-1])
        takes = [Take(**{**take, "packed": blob.tobytes()}) for take, blob in zip(index["takes"], blobs, strict=True)]
        return Dataset(takes, [Span(**span) for span in index["spans"]], index["identities"])
