"""Class names from factor columns. Each value becomes one word, such as colour=orange."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice, permutations

from ..errors import Problem, listing
from ..names import word_list

SEPARATORS, STAND_INS = " -_", "\N{OPEN BOX}\N{HYPHEN}\N{FULLWIDTH LOW LINE}"


def tagged(columns: Iterable[str], values: Iterable[str]) -> str:
    whole = str.maketrans(SEPARATORS, STAND_INS)
    pairs = zip(columns, values, strict=True)
    return "-".join(word_list(f"{column}={value}".translate(whole))[0] for column, value in pairs)


def untagged(text: str) -> str:
    return text.translate(str.maketrans(STAND_INS, SEPARATORS))


def named(text: str, names: Sequence[str]) -> str:
    """The tagged name that `text` means, which gives a value for each column of the tagged `names`.

    Values may come in any order that leaves no doubt, with or without "column=" before each.
    """
    word_list(text)
    plain = " ".join(unicodedata.normalize("NFC", text.casefold()).split())
    columns = [sorted(set(each)) for each in zip(*map(word_list, names), strict=True)]

    def pattern(place: int) -> str:
        tag = re.escape(untagged(columns[place][0].partition("=")[0]))
        values = (re.escape(untagged(word.partition("=")[2])) for word in columns[place])
        return f"(?:{tag}=)?(?P<c{place}>{'|'.join(values)})"

    found, patterns = set(), list(map(pattern, range(len(columns))))
    for number, order in enumerate(islice(permutations(patterns), 720)):
        if match := re.fullmatch("[-_, ]+?".join(order), plain):
            tags = (each[0].partition("=")[0] for each in columns)
            found.add(tagged(tags, (match[f"c{place}"] for place in range(len(columns)))))
            if not number:  # the columns' own order
                break
    if len(found) != 1:
        choices = "; ".join(listing(map(untagged, each), 6) for each in columns)
        raise Problem(f"{text!r} must give one value of each column, in their order: {choices}.")
    return found.pop()
