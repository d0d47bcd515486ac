"""Model-labelled sentences that describe a body."""

import re
from dataclasses import dataclass
from functools import cache
from random import Random

from iam_cli.engine.body.population import Person
from iam_cli.engine.preparation.grammar import load

_DECADES = ("twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties", "nineties")
_CLOTHES = (
    "in a t-shirt",
    "wearing jeans",
    "in a suit",
    "with short hair",
    "with long hair",
    "with glasses",
    "in sportswear",
)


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


def describe(person: Person, rng: Random) -> str:
    """Terse or full, in any order. Stated heights and masses are not here: they are parsed, and imposed exactly."""
    nouns, years = load("identities"), round(person.age)
    states_age = rng.random() < (0.4 if person.age > 60 else 0.12)
    picked = _pick(person, rng, {"age"} if states_age else set())
    sexed = rng.random() < 0.86
    noun = rng.choice(_split(nouns[("women" if person.female else "men") if sexed else "anyone"]))
    if picked["a"]:
        role = picked["a"][0]
        named = re.search("grand|gran|nana|lady|man$|ballerina", role)
        noun = role if named or rng.random() < 0.3 else f"{'female' if person.female else 'male'} {role}"
    before, after = picked["is"], []
    if picked["has"]:
        after.append("with " + " and ".join(picked["has"]))
    if states_age and rng.random() < 0.5:
        before.insert(rng.randint(0, len(before)), rng.choice([f"{years}-year-old", f"{years} year old"]))
    elif states_age:
        decade = f"in {'her' if person.female else 'his'} {rng.choice([_DECADES[max(years // 10 - 2, 0)], f'{max(years // 10, 2)}0s'])}"
        after.append(
            rng.choice([f"aged {years}", f", {years} years old", f", age {years}", f", {years}", decade, decade])
        )
    if rng.random() < 0.05:
        after.append(rng.choice(_CLOTHES))
    form, joined = rng.random(), rng.choice([" ", " ", " ", ", ", " and "]).join(before)
    if form < 0.8 or not before or not noun:
        text = " ".join([rng.choice(["", "", "a", "a", "the"]) * bool(noun), joined, noun, *after])
    elif form < 0.9:
        text = " ".join([", ".join([noun, *before]), *after])
    else:
        text = " ".join(["a", noun, *after, rng.choice(["who is", "who looks", ","]), " and ".join(before)])
    text = re.sub(r"^a (?=[aeiou])", "an ", " ".join(text.split()).replace(" ,", ",").strip(", "))
    return text or "person"
