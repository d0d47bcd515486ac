"""Whether a prompt is far from all that the shipped models learned, and which known actions are nearest.

Nearness alone is a poor test: "scuba diving" is as near to a diving roll as a wordy walk is to a plain one. So the
bank also holds activities that the data lacks, and a prompt must be clearly nearer to the known ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float

from iam_cli.engine.conditioning.text import Words
from iam_cli.engine.files import BUNDLED
from iam_cli.engine.formats.tensors import read_tensors
from iam_cli.engine.motion.rotations import Array

BANK_FILE, KIND = BUNDLED / "familiar.safetensors", "familiar actions"
_NEIGHBOURS, _LEAST_MARGIN = 8, 0.07
_SUGGESTED, _ALIKE = 3, 0.75


def _unit(rows: Array) -> Array:
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-9)


def _product(rows: Array, columns: Array) -> Array:
    """Not `@`: that wakes the threads of NumPy's BLAS, which then spin and halve the speed of torch's."""
    return np.einsum("...k,kn->...n", rows, columns)


def meanings(words: Words) -> Float[Array, "texts width"]:
    """The mean of each text's last-layer states, at unit length."""
    states = words.features[..., : words.features.shape[-1] // 2] * words.mask[..., None]
    return _unit(states.sum(1).float().cpu().numpy())


def placed(meaning: Float[Array, "texts width"], projection: Array) -> Float[Array, "texts axes"]:
    return _unit(_product(meaning, projection))


@dataclass(frozen=True, eq=False)
class Bank:
    projection: Float[Array, "width axes"]  # plays down the ways in which wordings of one action differ
    known: Float[Array, "phrases axes"]
    foreign: Float[Array, "others axes"]
    names: list[str]  # of each known phrase's action

    def margins(self, words: Words) -> Float[Array, "texts"]:
        """How much nearer each text is to known actions than to foreign ones, in cosine."""
        places = placed(meanings(words), self.projection)
        known, foreign = (
            np.partition(_product(places, rows.T), -_NEIGHBOURS)[:, -_NEIGHBOURS:].mean(1)
            for rows in (self.known, self.foreign)
        )
        return known - foreign

    def nearest(self, words: Words) -> list[str]:
        """To the first text. Rewordings of one action count once."""
        chosen: dict[str, Array] = {}
        for row in np.argsort(-_product(placed(meanings(words), self.projection)[0], self.known.T)):
            if all(self.known[row] @ other < _ALIKE for other in chosen.values()):
                chosen.setdefault(self.names[row], self.known[row])
            if len(chosen) == _SUGGESTED:
                break
        return list(chosen)


@cache
def bank() -> Bank:
    arrays = read_tensors(BANK_FILE, KIND)[1]
    projection, known, foreign = (arrays[name].astype(np.float32) for name in ("projection", "known", "foreign"))
    return Bank(projection, known, foreign, arrays["names"].tobytes().decode().split("\n"))


def unfamiliar(texts: Sequence[str], words: Words) -> Iterator[str]:
    """A warning for each of `texts` that the shipped models do not know. `words` are those of the default encoder."""
    for row in np.flatnonzero(bank().margins(words) < _LEAST_MARGIN).tolist():
        if text := texts[row]:
            shown, nearest = text if len(text) < 60 else f"{text[:57]}...", bank().nearest(words[[row]])
            yield (
                f'"{shown}" is far from anything that the model learned, so the clip may not show it. '
                f"The nearest known actions: {'; '.join(nearest)}."
            )
