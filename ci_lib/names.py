"""Class names: their words, their similarity (Eq. 1), and which of them are held out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from .errors import Problem, check_choice, check_whole, listing

Similarity = Callable[[str, str], float]
MAX_CLASSES = 5_000  # for training, whose targets are K x K
MAX_NAMES = 100_000  # for predicting and scoring


def word_list(name: str) -> list[str]:
    """The words of a name, whatever its case, Unicode form and separator (-, _ or space)."""
    if not isinstance(name, str):
        raise Problem(f"A class name must be text, not {name!r}.")
    found = re.findall(r"[^-_\s]+", unicodedata.normalize("NFC", name.casefold()))
    if not found:
        raise Problem(f"The class name {name!r} has no words.")
    return found


def words(name: str) -> frozenset[str]:
    """The set of a name's words, which is all that any method knows of it."""
    return _words(name) if isinstance(name, str) else frozenset(word_list(name))


@lru_cache(maxsize=MAX_NAMES)
def _words(name: str) -> frozenset[str]:
    return frozenset(word_list(name))


def similarity(a: str, b: str) -> float:
    """Eq. 1: letters in the words that two names share, over letters in all their words."""
    words_a, words_b = words(a), words(b)
    return sum(map(len, words_a & words_b)) / sum(map(len, words_a | words_b))


def check_list(names: Iterable[str]) -> None:
    """Text would be read letter by letter, and a set in no fixed order."""
    if isinstance(names, str | set | frozenset) or not isinstance(names, Iterable):
        raise Problem(f"Expected a list of class names or words, not {names!r}.")


def grid(*factors: Sequence[str]) -> tuple[str, ...]:
    """Every name with one word from each factor."""
    for factor in factors:
        check_list(factor)
    return tuple("-".join(parts) for parts in product(*factors))


def vocabulary(names: Iterable[str]) -> list[str]:
    return sorted(frozenset().union(*map(words, names)))


def word_table(names: Sequence[str]) -> NDArray[np.bool]:
    """(K, W): whether each name has each word of the vocabulary."""
    places = {word: place for place, word in enumerate(vocabulary(names))}
    table = np.zeros((len(names), len(places)), bool)
    for row, name in zip(table, names, strict=True):
        row[[places[word] for word in words(name)]] = True
    return table


def check_names(names: Sequence[str], most: int = MAX_CLASSES) -> None:
    check_list(names)
    check_whole("The number of classes", len(names), 1, most)
    common, count = Counter(map(words, names)).most_common(1)[0]
    if count > 1:
        twins = [name for name in names if words(name) == common]
        raise Problem(f"These class names have the same words: {twins}.")


@dataclass(frozen=True)
class Classes:
    """All K class names in label order, and those among them that training never sees."""

    names: tuple[str, ...]
    holdout: tuple[str, ...]

    @property
    def seen(self) -> list[bool]:
        held_out = set(self.holdout)
        return [name not in held_out for name in self.names]


def check_order(a: str, b: str, names: Iterable[str]) -> None:
    """Refuse two spellings with the same words, where their order may tell two classes apart.

    It cannot if there are two words, and among `names` no word comes both first and last.
    """
    if word_list(a) == word_list(b):
        return
    lists = [word_list(name) for name in names if words(name) != words(a)]
    both_ends = {each[0] for each in lists} & {each[-1] for each in lists}
    if both_ends or max(len(word_list(a)), len(word_list(b))) > 2:
        raise Problem(
            f"{a!r} and {b!r} have the same words in another order. If they are one class, spell "
            "them alike. If not, join the words that belong together, as in 'redshirt bluehat'."
        )


def hold_out(names: Sequence[str], holdout: Iterable[str]) -> Classes:
    """Match `holdout` to `names` word for word, and check that every word is still trained on."""
    check_names(names, MAX_NAMES)
    check_list(holdout)
    spelling, chosen = {words(name): name for name in names}, set[str]()
    for name in holdout:
        if words(name) not in spelling:
            check_choice("class", name, names)
        check_order(name, spelling[words(name)], names)
        chosen.add(spelling[words(name)])
    unseen = tuple(name for name in names if name in chosen)
    if lost := set(vocabulary(unseen)) - set(vocabulary(set(names) - chosen)):
        raise Problem(
            f"Holding out {listing([name for name in unseen if words(name) & lost])} removes "
            f"{listing(map(repr, sorted(lost)))} from training. "
            "Every word must stay in at least one seen class."
        )
    return Classes(tuple(map(str, names)), tuple(map(str, unseen)))
