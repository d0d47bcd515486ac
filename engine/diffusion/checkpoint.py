"""A denoiser in a file: 16-bit weights, with its config and normalisation beside them."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from iam_cli.engine.body.model import BODY_MODEL
from iam_cli.engine.diffusion.config import DenoiserConfig
from iam_cli.engine.diffusion.denoiser import Denoiser
from iam_cli.engine.errors import IamError
from iam_cli.engine.files import WEIGHTS_FILE, reading
from iam_cli.engine.formats.tensors import read_tensors, write_tensors
from iam_cli.engine.motion.rotations import Array

KIND = "diffusion"


def _digest(arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()[:16]


def save_denoiser(path: Path, model: Denoiser, training: Mapping[str, Any]) -> None:
    arrays = {name: tensor.detach().half().cpu().numpy() for name, tensor in model.named_parameters()}
    arrays |= {name: tensor.cpu().numpy() for name, tensor in model.named_buffers()}
    header = {"config": asdict(model.config), "body_model": BODY_MODEL, "hash": _digest(arrays), "training": training}
    write_tensors(path, KIND, header, arrays)


def load_denoiser(path: Path) -> tuple[Denoiser, str]:
    """The model, and the hash of its weights. `path` may be a run folder."""
    path = path / WEIGHTS_FILE if path.is_dir() else path
    header, arrays = read_tensors(path, KIND)
    with reading(path, "a denoiser checkpoint", KeyError, TypeError, RuntimeError):
        if _digest(arrays) != header["hash"]:
            raise IamError(f"{path} is damaged: its weights do not match their hash. Fetch or train it again.")
        model = Denoiser(DenoiserConfig(**header["config"]))
        model.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return model, header["hash"]
