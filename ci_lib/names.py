"""Class names: their words, their similarity (Eq. 1), and which of them are held out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from .errors import Problem, check_choice, check_whole, listing

Similarity = Callable[[str, str], float]
MAX_CLASSES = 5_000


def word_list(name: str) -> list[str]:
    """The words of a name, whatever its case, Unicode form and separator (-, _ or space)."""
    if not isinstance(name, str):
        raise Problem(f"A class name must be text, not {name!r}.")
    found = re.findall(r"[^-_\s]+", unicodedata.normalize("NFC", name.casefold()))
    if not found:
        raise Problem(f"The class name {name!r} has no words.")
    return found


@lru_cache(maxsize=2 * MAX_CLASSES)
def words(name: str) -> frozenset[str]:
    """The set of a name's words, which is all that any method knows of it."""
    return frozenset(word_list(name))


def similarity(a: str, b: str) -> float:
    """Eq. 1: letters in the words that two names share, over letters in all their words."""
    words_a, words_b = words(a), words(b)
    return sum(map(len, words_a & words_b)) / sum(map(len, words_a | words_b))


def check_list(names: Iterable[str]) -> None:
    """Text would be read letter by letter, and a set in no fixed order."""
    if isinstance(names, str | set | frozenset):
        raise Problem(f"Expected a list of class names or words, not {names!r}.")


def grid(*factors: Sequence[str]) -> tuple[str, ...]:
    """Every name with one word from each factor."""
    for factor in factors:
        check_list(factor)
    return tuple("-".join(parts) for parts in product(*factors))


def word_table(names: Sequence[str]) -> list[list[bool]]:
    """(K, W): whether each name has each word of the sorted vocabulary."""
    sets = [words(name) for name in names]
    vocabulary = sorted(frozenset().union(*sets))
    return [[word in found for word in vocabulary] for found in sets]


def check_names(names: Sequence[str]) -> None:
    check_list(names)
    check_whole("The number of classes", len(names), 1, MAX_CLASSES)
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
    check_names(names)
    check_list(holdout)
    spelling = {words(name): name for name in names}
    chosen = []
    for name in holdout:
        chosen.append(spelling.get(words(name), name))
        check_choice("class", chosen[-1], names)
        check_order(name, chosen[-1], names)
    trained = {word for name in names if name not in chosen for word in words(name)}
    if lost := sorted({word for name in chosen for word in words(name)} - trained):
        raise Problem(
            f"Holding out {listing([name for name in chosen if words(name) & set(lost)])} removes "
            f"{listing([repr(word) for word in lost])} from training. "
            "Every word must stay in at least one seen class."
        )
    return Classes(tuple(names), tuple(name for name in names if name in chosen))
