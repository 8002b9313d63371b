"""Class names from factor columns. Each value becomes one word, such as colour=orange."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, permutations

from ..errors import Problem, listing
from ..names import word_list, words

SEPARATORS, STAND_INS = " -_", "\N{OPEN BOX}\N{HYPHEN}\N{FULLWIDTH LOW LINE}"


def tagged(columns: Iterable[str], values: Iterable[str]) -> str:
    whole = str.maketrans(SEPARATORS, STAND_INS)
    pairs = zip(columns, values, strict=True)
    return "-".join(word_list(f"{column}={value}".translate(whole))[0] for column, value in pairs)


def class_name(**values: object) -> str:
    """A name in which each value stays whole and belongs to its factor, as in colour=orange."""
    return tagged(values, map(str, values.values()))


def untagged(text: str) -> str:
    return text.translate(str.maketrans(STAND_INS, SEPARATORS))


def plain_namer(names: Sequence[str]) -> Callable[[str], str]:
    """From text to its words. Too few or too many of them are a slip, and not a new class."""
    lengths = {len(words(name)) for name in names}

    def named(text: str) -> str:
        if len(words(text)) not in lengths:
            raise Problem(
                f"{text!r} must have as many words as a class does, such as {names[0]!r}."
            )
        return "-".join(word_list(text))

    return named


def namer(names: Sequence[str]) -> Callable[[str], str]:
    """From text with a value for each column of the tagged `names`, to the tagged name it means.

    Values may come in any order that leaves no doubt, with or without "column=" before each.
    """
    columns = [sorted(set(each)) for each in zip(*map(word_list, names), strict=True)]
    tags, patterns = [each[0].partition("=")[0] for each in columns], []
    for place, column in enumerate(columns):
        values = "|".join(re.escape(untagged(word.partition("=")[2])) for word in column)
        patterns.append(f"(?:{re.escape(untagged(tags[place]))}=)?(?P<c{place}>{values})")

    def named(text: str) -> str:
        word_list(text)  # which refuses what is not text
        plain, found = " ".join(unicodedata.normalize("NFC", text.casefold()).split()), set()
        for number, order in enumerate(islice(permutations(patterns), 720)):
            if match := re.fullmatch("[-_, ]+?".join(order), plain):
                found.add(tagged(tags, (match[f"c{place}"] for place in range(len(tags)))))
                if not number:  # the columns' own order
                    break
        if len(found) != 1:
            choices = "; ".join(listing(map(untagged, each), 6) for each in columns)
            raise Problem(f"{text!r} must give one value of each column, in order: {choices}.")
        return found.pop()

    return named
