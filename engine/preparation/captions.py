"""Model-labelled captions that widen a dataset's wording."""

import re
from dataclasses import dataclass
from functools import cache
from random import Random

from iam_cli.engine.data.dataset import Span
from iam_cli.engine.preparation.grammar import expand, inflect, load, sentence, subject

_SUBJECT = re.compile(r"^(a person|someone|the figure)\b")


@dataclass(frozen=True)
class Label:
    """A span that still lacks its written captions."""

    span: Span
    wording: str = ""  # a measured label or an action in wording.toml
    side: str = ""  # of the limb
    way: str = ""  # of the travel or the turn

    def write(self, rng: Random) -> str:
        wording = load("wording")
        clock = "clockwise" if self.way == "right" else "{counter|anti|counter-}clockwise"
        rules = {**wording["rules"], "side": [self.side], "way": [self.way], "clock": [clock]}
        patterns = wording["measured"].get(self.wording) or wording["actions"][self.wording]
        return _with_aside(sentence(expand(rng.choice(patterns), rules, rng), rng), rng)


def _with_aside(caption: str, rng: Random) -> str:
    """People mention places and reasons that change nothing in the motion; the model must learn to pass over them."""
    rules = load("wording")["rules"]
    if rng.random() < 0.22:
        return expand(rng.choices([f"{caption} <aside>", f"<opening> {caption}"], [3, 1])[0], rules, rng)
    return caption + "." * (rng.random() < 0.1)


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
