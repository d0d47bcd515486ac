"""Every text of a dataset through the frozen encoder, once, and cached beside it."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from iam_cli.engine.conditioning.text import Words, text_encoder
from iam_cli.engine.data.dataset import Dataset
from iam_cli.engine.devices import mixed_precision
from iam_cli.engine.files import slug
from iam_cli.engine.formats.tensors import read_header, read_tensors, write_tensors
from iam_cli.engine.motion.rotations import Array
from iam_cli.engine.progress import Progress, silent

_KIND = "text embeddings"
_SIDE = re.compile(r"\b(?:(left|right)(?=wards?\b|\b)|(counter-?|anti-?)?clockwise\b)", re.I)


def mirror_text(text: str) -> str:
    """The caption of the mirrored clip."""

    def swap(match: re.Match[str]) -> str:
        if match[1]:
            return "right" if match[1].lower() == "left" else "left"
        return "clockwise" if match[2] else "counterclockwise"

    return _SIDE.sub(swap, text)


@dataclass(frozen=True, eq=False)
class Embeddings:
    rows: dict[str, int]
    starts: Tensor  # where each text's tokens begin, and where the last one's end
    states: Tensor  # the encoder's last layer, one row a token
    words: Tensor  # each token's row in `vocabulary`
    vocabulary: Tensor  # the input embeddings that occur

    def features(self, tokens: Tensor) -> Tensor:
        return torch.cat([self.states[tokens], self.vocabulary[self.words[tokens]]], -1).float()

    def lookup(self, texts: Sequence[str]) -> Words:
        """An empty text gives a masked row."""
        rows = torch.tensor([self.rows[text] if text else 0 for text in texts])
        lengths = (self.starts[rows + 1] - self.starts[rows]) * torch.tensor([bool(text) for text in texts])
        order = torch.arange(max(2, int(lengths.max())))
        mask = order < lengths[:, None]
        return Words(self.features((self.starts[rows, None] + order) * mask), mask)


def _encode(texts: list[str], encoder_name: str, progress: Progress) -> dict[str, Array]:
    encoder = text_encoder(encoder_name)
    ids = encoder.tokenize(texts)
    starts = np.cumsum([0, *map(len, ids)])
    states = np.empty((starts[-1], encoder.vocabulary.shape[1]), np.float16)
    done = 0
    by_length = sorted(range(len(ids)), key=lambda row: len(ids[row]))
    for size, group in groupby(by_length, key=lambda row: len(ids[row])):
        for rows in torch.tensor(list(group)).split(2048 // size):
            with mixed_precision(torch.device("cpu")):
                encoded = encoder.states(torch.tensor([ids[row] for row in rows.tolist()]))
            states[starts[rows.numpy(), None] + np.arange(size)] = encoded.half().numpy()
            done += len(rows)
            progress("Encoding text", done, len(ids))
    used, words = np.unique(np.concatenate(ids), return_inverse=True)
    vocabulary = encoder.vocabulary[used].half().numpy()
    return {"starts": starts, "states": states, "words": words.astype(np.int32), "vocabulary": vocabulary}


def embeddings_for(folder: Path, dataset: Dataset, encoder_name: str, progress: Progress = silent) -> Embeddings:
    """From the cache in the dataset's folder, which is written first if it is missing or out of date."""
    captions = {caption for span in dataset.spans for caption in span.captions + span.extra_captions}
    texts = sorted(captions | set(map(mirror_text, captions)) | {text for row in dataset.identities for text in row})
    digest = hashlib.sha256("\n".join([encoder_name, *texts]).encode()).hexdigest()
    path = folder / f"text-{slug(Path(encoder_name).name)}.safetensors"
    if path.exists() and read_header(path, _KIND)["texts"] == digest:
        arrays = read_tensors(path, _KIND)[1]
    else:
        arrays = _encode(texts, encoder_name, progress)
        write_tensors(path, _KIND, {"encoder": encoder_name, "texts": digest}, arrays)
    return Embeddings(
        {text: row for row, text in enumerate(texts)}, **{k: torch.from_numpy(v) for k, v in arrays.items()}
    )
