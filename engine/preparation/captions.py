"""Model-labelled captions that widen a dataset's wording."""

import re
from functools import cache
from random import Random

from iam_cli.engine.preparation.grammar import expand, inflect, load, sentence, subject

_SUBJECT = re.compile(r"^(a person|someone|the figure)\b")


def write_caption(label: str, rng: Random, side: str = "", way: str = "") -> str:
    """For a measured label or an action. `side` is that of the limb, and `way` that of the travel or turn."""
    wording = load("wording")
    clock = "clockwise" if way == "right" else rng.choice(["counterclockwise", "anticlockwise", "counter-clockwise"])
    rules = {**wording["rules"], "side": [side], "way": [way], "clock": [clock]}
    patterns = wording["measured"].get(label) or wording["actions"][label]
    return sentence(expand(rng.choice(patterns), rules, rng), rng)


def has_wording(action: str) -> bool:
    return action in load("wording")["actions"]


@cache
def _swaps() -> tuple[re.Pattern[str], dict[str, list[str]]]:
    wording = load("wording")
    verbs = [[inflect(verb, ending) for verb in group] for group in wording["verbs"] for ending in ("", "s", "ing")]
    swaps = {phrase: group for group in verbs + wording["synonyms"] for phrase in group}
    # A bare "left" or "right" is more often a limb's side than a direction.
    phrases = sorted(swaps.keys() - {"left", "right"}, key=lambda phrase: (-len(phrase), phrase))
    return re.compile(rf"\b({'|'.join(phrases)})\b(?! (hand|arm|leg|foot|knee|side|jacks)s?\b)"), swaps


def reword(caption: str, rng: Random) -> str:
    """The same caption with another subject, or none, and some of its words swapped for synonyms."""
    pattern, swaps = _swaps()
    text = pattern.sub(lambda found: rng.choice(swaps[found[1]]) if rng.random() < 0.6 else found[0], caption)
    return _SUBJECT.sub(lambda _: subject(rng) if rng.random() < 0.7 else "", text).strip()
