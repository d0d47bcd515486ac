"""Model-labelled sentences that describe a body."""

import re
from dataclasses import dataclass
from functools import cache
from random import Random

from iam_cli.engine.body.population import Person
from iam_cli.engine.preparation.grammar import load

_DECADES = ("twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties", "nineties")


@dataclass(frozen=True)
class _Entry:
    ranges: dict[str, list[float]]
    wordings: list[tuple[str, str]]  # ("is", "has" or "a"; the words)
    usual: bool

    def fits(self, person: Person) -> bool:
        return all(low <= getattr(person, trait) <= high for trait, (low, high) in self.ranges.items())


def _split(words: str) -> list[str]:
    return [word.strip() for word in words.split(",")]


@cache
def _entries() -> list[_Entry]:
    return [
        _Entry(
            {trait: bounds for trait, bounds in entry.items() if isinstance(bounds, list)},
            [(role, words) for role in ("is", "has", "a") if role in entry for words in _split(entry[role])],
            entry.get("usual", False),
        )
        for entry in load("identities")["entries"]
    ]


def _pick(person: Person, rng: Random, said: set[str]) -> dict[str, list[str]]:
    """Words for each trait at most once. What stands out is nearly always said, so silence means ordinary."""
    picked: dict[str, list[str]] = {"is": [], "has": [], "a": []}
    fitting = [entry for entry in _entries() if entry.fits(person)]
    for entry in sorted(fitting, key=lambda entry: rng.random() / len(entry.wordings) ** 0.5):
        traits = entry.ranges.keys() - {"female"}
        minor = not traits & {"stature", "age"} and not ("bmi" in traits and traits <= {"bmi", "muscle"})
        chance = 0.15 if entry.usual else 0.25 if minor else 1.0 if "age" in traits else 0.85
        role, words = rng.choice(entry.wordings)
        if not traits & said and not (role == "a" and picked["a"]) and rng.random() < chance:
            picked[role].append(words)
            said |= traits
    return picked


def _any(kind: str, rng: Random) -> str:
    return rng.choice(_split(load("identities")[kind]))


def _noun(person: Person, named: list[str], rng: Random) -> str:
    sex, kind, roll = "female" if person.female else "male", "women" if person.female else "men", rng.random()
    if not named and roll > 0.1:
        return _any("anyone" if roll < 0.22 else f"{kind}_by_role" if roll < 0.38 else kind, rng)
    role = named[0] if named else _any("jobs", rng)
    if re.search("gran|nana|lady|man$|ballerina", role) or rng.random() < 0.3:
        return role
    return rng.choice([f"{sex} {role}", f"{sex} {role}", f"{role}, {sex}", f"{role} {_any(kind, rng)}"])


def _age(person: Person, rng: Random) -> str:
    years, owner = round(person.age), "her" if person.female else "his"
    decade = max(years // 10, 2)
    wordings = [f"aged {years}", f", {years} years old", f", age {years}", f", {years}"]
    return rng.choice([*wordings, f"in {owner} {_DECADES[decade - 2]}", f"in {owner} {decade}0s"])


def describe(person: Person, rng: Random) -> str:
    """Terse or full, in any order. Stated heights and masses are not here: they are parsed, and imposed exactly."""
    states_age = rng.random() < (0.35 if person.age > 60 else 0.1)
    picked = _pick(person, rng, {"age"} if states_age else set())
    noun = _noun(person, picked["a"], rng)
    before = [
        f"{_any('degrees', rng)} {word}" if " " not in word and rng.random() < 0.1 else word for word in picked["is"]
    ]
    after = [f"{rng.choice(['with', 'with', 'with', 'of', 'who has', ','])} {' and '.join(picked['has'])}"] * bool(
        picked["has"]
    )
    if states_age and rng.random() < 0.5:
        before.insert(rng.randint(0, len(before)), rng.choice(["{}-year-old", "{} year old"]).format(round(person.age)))
    elif states_age:
        after.append(_age(person, rng))
    if rng.random() < 0.12:
        before.insert(rng.randint(0, len(before)), _any("asides", rng))
    if rng.random() < 0.1:
        after.append(_any("trimmings", rng))
    form, joined = rng.random(), rng.choice([" ", " ", " ", ", ", " and "]).join(before)
    if form < 0.78 or not before or not noun:
        parts = [rng.choice(["", "", "", "a", "a", "a", "the", "some", "this"]) * bool(noun), joined, noun, *after]
    elif form < 0.87:
        parts = [", ".join([noun, *before]), *after]
    elif form < 0.96 or picked["a"]:
        parts = ["a", noun, *after, rng.choice(["who is", "who looks", ","]), " and ".join(before)]
    else:
        parts = ["she is" if person.female else "he is", " and ".join(before), *after]
    return (
        re.sub(r"^a (?=[aeiou])", "an ", " ".join(" ".join(parts).split()).replace(" ,", ",").strip(", ")) or "person"
    )
