"""Sentences from the patterns in this folder's TOML files.

In a pattern, `{a|b}` is a choice, `<name>` is a random pattern of that rule, and `verb~` agrees with the subject.
"""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

_DOUBLING = re.compile(r"(?<![aeiou])[aeiou][bdgmnpt]$|squat$")


@cache
def load(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


def expand(pattern: str, rules: Mapping[str, Sequence[str]], rng: Random) -> str:
    while choice := re.search(r"\{([^{}]*)\}|<([\w ]+)>", pattern):
        options = choice[1].split("|") if choice[2] is None else rules[choice[2]]
        pattern = pattern[: choice.start()] + rng.choice(options) + pattern[choice.end() :]
    return " ".join(pattern.split())


def inflect(verb: str, ending: str) -> str:
    """`ending` is "", "s" or "ing"."""
    if ending == "s":
        if verb == "have":
            return "has"
        if re.search(r"[^aeiou]y$", verb):
            return verb[:-1] + "ies"
        return verb + ("es" if re.search(r"(s|sh|ch|x|z|o)$", verb) else "s")
    if ending == "ing":
        if verb.endswith("ie"):
            return verb[:-2] + "ying"
        if verb.endswith("e") and not verb.endswith(("ee", "oe")):
            return verb[:-1] + "ing"
        one_syllable = len(re.findall(r"[aeiouy]+", verb)) == 1
        return verb + verb[-1] * bool(_DOUBLING.search(verb) and (one_syllable or verb.endswith("step"))) + "ing"
    return verb


def subject(rng: Random) -> str:
    rules = load("wording")["rules"]
    return expand("<anyone>" if rng.random() < 0.8 else "{a|the} <role>", rules, rng)


def sentence(phrase: str, rng: Random) -> str:
    """An expanded phrase as an order, a gerund or a full sentence."""
    lead, ending = rng.choices(
        [("", ""), ("", "ing"), ("", "s"), ("{} ", "s"), ("{} is ", "ing"), ("{} ", "ing")], [5, 5, 2, 7, 1.5, 0.7]
    )[0]
    who = subject(rng)
    text = re.sub(r"(\w+)~", lambda verb: inflect(verb[1], ending), lead.format(who) * ("~" in phrase) + phrase)
    owner = {"he": "his", "a man": "his", "the man": "his", "a guy": "his", "she": "her", "a woman": "her"}.get(
        who, "their"
    )
    text = text.replace("@", rng.choice([owner, owner, "the", "" if lead or ending else "your"]))
    return " ".join(text.split())
