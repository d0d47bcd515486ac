"""Bake checkpoints/familiar.safetensors from the dataset that the shipped models were trained on.

python tools/bake_familiar.py DATASET
"""

import argparse
import re
import tomllib
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

import numpy as np
import torch

from iam_cli.engine.conditioning.familiar import BANK_FILE, KIND, meanings, placed
from iam_cli.engine.conditioning.text import MINILM, text_encoder
from iam_cli.engine.data.dataset import Span, load_dataset
from iam_cli.engine.formats.tensors import write_tensors
from iam_cli.engine.motion.rotations import Array
from iam_cli.engine.preparation.grammar import conjugate, load

AXES, PAIRS, SHRINK, SAME = 192, 2000, 3.0, 0.85
JARGON = re.compile(r"\b(loop|cycle|anim\w*|emote|idle|gymnastics)\b")


@torch.inference_mode()
def encoded(texts: list[str]) -> Array:
    order = np.argsort([len(text) for text in texts])
    batches = np.array_split(order, len(texts) // 128 + 1)
    rows = [meanings(text_encoder(MINILM).encode([texts[row] for row in batch])) for batch in batches]
    return np.concatenate(rows)[np.argsort(order)]


def known_phrases(spans: list[Span]) -> dict[str, str]:
    """Short phrases, each with the name of its action. A wording that recurs is no typo."""
    phrases = {(terse := min(span.captions, key=len).lower()): terse for span in spans if span.captions}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for span in spans:
        if span.derived and not span.captions:
            short = (text for text in span.extra_captions if re.fullmatch(r"[a-z-]+( [a-z-]+){0,3}", text))
            counts[span.action.partition(" (")[0]].update(short)
    for own in filter(None, counts.values()):
        # The commonest wording of two words or more: one word alone is often too vague a suggestion.
        name = max(own, key=lambda text: own[text] * (1 if " " in text else 0.3) * (not JARGON.search(text)))
        phrases |= {text: name for text, count in own.items() if count >= 3}
    return dict(sorted(phrases.items()))


def projection_for(spans: list[Span], phrases: Array) -> Array:
    worded, rng = [span for span in spans if len(span.extra_captions) > 3], Random(0)
    pairs = [
        rng.sample(span.extra_captions, 2)
        for span in rng.choices(worded, [len(s.extra_captions) for s in worded], k=PAIRS)
    ]
    differences = encoded([first for first, _ in pairs]) - encoded([second for _, second in pairs])
    variances, directions = np.linalg.eigh(differences.T @ differences)
    whitening = directions / np.sqrt(1 + variances / variances.mean() / SHRINK)
    return whitening @ np.linalg.svd(phrases @ whitening, full_matrices=False)[2][:AXES].T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    links = tuple(f"{link} (" for link in load("wording")["links"])
    spans = load_dataset(parser.parse_args().dataset).spans
    spans = [span for span in spans if span.split == "train" and not span.action.startswith(links)]
    lists = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    activities, others = (
        [" ".join(item.split()) for item in lists[name].split(",")] for name in ("activities", "other_texts")
    )
    others += [conjugate(re.sub(r"^\w+", r"\g<0>~", text), ending) for text in activities for ending in ("", "ing")]
    phrases = known_phrases(spans)
    known, foreign = encoded(list(phrases)), encoded(others)
    foreign = foreign[(foreign @ known.T).max(1) < SAME]
    projection = projection_for(spans, np.concatenate([known, foreign.repeat(4, 0)]))
    arrays = {"projection": projection, "known": placed(known, projection), "foreign": placed(foreign, projection)}
    arrays = {name: array.astype(np.float16) for name, array in arrays.items()}
    arrays["names"] = np.frombuffer("\n".join(phrases.values()).encode(), np.uint8)
    write_tensors(BANK_FILE, KIND, {"text_encoder": MINILM}, arrays)
    print(f"{len(known)} known phrases and {len(foreign)} foreign ones in {BANK_FILE}")


if __name__ == "__main__":
    main()
