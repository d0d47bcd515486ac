"""Slips of the finger, put right before the shipped models read a text.

The encoder cuts "wlaking" into pieces that have nothing to do with walking. A word is changed only if it is not
English, and is one slip away from a word that the models were trained on.
"""

import re
from functools import cache
from typing import TYPE_CHECKING

from iam_cli.engine.conditioning.text import MINILM, text_encoder
from iam_cli.engine.files import BUNDLED

if TYPE_CHECKING:
    from spellchecker import SpellChecker

WORDS_FILE = BUNDLED / "words.txt"
_INSIDE = r"[\w'’\u0300-\u036f]"  # of a word; macOS stores an accent apart from its letter
WORD = re.compile(rf"(?<!{_INSIDE})[A-Za-z]{{3,20}}(?!{_INSIDE})")


@cache
def english() -> "SpellChecker":
    from spellchecker import SpellChecker  # a tenth of a second, which most prompts never need

    return SpellChecker(distance=1)


@cache
def _ranks() -> dict[str, int]:
    """The words of the training texts, commonest first."""
    return {word: rank for rank, word in enumerate(WORDS_FILE.read_text("utf-8").split())}


@cache
def _meant(word: str) -> str:
    ranks = _ranks()
    if word in ranks or text_encoder(MINILM).tokenizer.token_to_id(word) is not None or word in english():
        return word
    # Slang and foreign words are often one letter from a short word, or from one that starts otherwise: "plie", "yeet".
    near = [other for other in english().edit_distance_1(word) & ranks.keys() if len(other) > 3 and other[0] == word[0]]
    return min(near, key=ranks.__getitem__, default=word)


def typos(text: str) -> dict[str, str]:
    """Each mistyped word, and what was meant."""
    return {word: meant for word in WORD.findall(text) if (meant := _meant(word.lower())) != word.lower()}


def respelled(text: str) -> str:
    fixes = typos(text)
    return WORD.sub(lambda found: fixes.get(found[0], found[0]), text)
