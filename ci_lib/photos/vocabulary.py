"""The words of a user's class names: mapping them, and pointing out likely slips."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from ..errors import Problem, check_choice, listing
from ..names import word_list, words
from .columns import untagged

Words = str | Iterable[str]  # a list, or text with commas between the words


def listed(given: Words) -> set[str]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    text = ",".join(map(str, given)) if is_list else str(given or "")
    return set(word_list(text.replace(",", " "))) if text else set()


def undecorated(names: Sequence[str]) -> Callable[[str], str]:
    """Take from a name what is no word: a copy's "(2)", and a serial number as in 001.Black_Tern.

    A plain number in front is serial if each class has its own, and is known without it.
    """

    def bare(name: str) -> str:
        return re.sub(r"(?<=\S)(\s*\(\d+\)| - copy)+\s*$|^\d+[.)](?=\D)", "", name, flags=re.I)

    found = [re.fullmatch(r"([a-z]?\d+)[-_\s]+(.*\w.*)", bare(name), re.I) for name in names]
    pairs = {(each[1], words(each[2])) for each in found if each}
    if all(found) and all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True)):
        return lambda name: re.sub(r"^[a-z]?\d+[-_\s]+", "", bare(name), flags=re.I)
    return bare


def word_map(
    names: Sequence[str], rename: Mapping[str, str], drop: Words, keep: Words
) -> Callable[[str], str]:
    """From a name as written to its words, joined by "-". Renaming comes first."""
    if not isinstance(rename, Mapping):
        raise Problem(f"rename must map old words to new ones, not be {rename!r}.")
    renamed = {"-".join(word_list(old)): word_list(new) for old, new in rename.items()}
    bare = undecorated(names)
    known = {word for name in names for word in words(name) | words(bare(name))}
    for word in renamed:
        check_choice("word", word, sorted(known))
    known.update(*renamed.values())
    for word in listed(drop) | listed(keep):
        check_choice("word", word, sorted(known))

    def new(old: Iterable[str]) -> list[str]:
        return [each for word in old for each in renamed.get(word, [word])]

    dropped, kept = set(new(listed(drop))), set(new(listed(keep)))

    def mapped(name: str) -> str:
        left = [w for w in new(word_list(bare(name))) if w not in dropped]
        left = [word for word in left if word in kept or not kept]
        if not left:
            raise Problem(f"No word of {name!r} is left after dropping and keeping words.")
        return "-".join(left)

    return mapped


def near_identical(vocabulary: Iterable[str]) -> list[list[str]]:
    """Groups of words that differ by an accent, a punctuation mark, a plural or one letter."""
    groups = defaultdict(set)
    for word in vocabulary:
        bare = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word)))
        forms = {bare}
        if len(bare) > 3 and bare.isalpha():  # short words and numbers are meant to be that close
            forms |= {bare[:i] + bare[i + 1 :] for i in range(len(bare))}
            forms.add(bare.removesuffix("es"))
        for form in forms:
            groups[form].add(word)
    return sorted(map(sorted, {frozenset(group) for group in groups.values() if len(group) > 1}))


def review(names: Sequence[str], written: Sequence[str], by_columns: bool = False) -> list[str]:
    """Notes on the mapped `names`; an error if they give a method nothing to work with."""
    uses = Counter(word for name in names for word in words(name))
    pairs = zip(names, written, strict=True)
    alone = [shown for name, shown in pairs if all(uses[word] == 1 for word in words(name))]
    if len(alone) == len(names):
        raise Problem(
            f"These class names share no word: {listing(alone)}. Give each class a "
            "name that has its words, separated by -, _ or spaces, as in red-circle."
        )
    notes = [f"These classes share no word with another: {listing(alone)}."] if alone else []
    if by_columns:
        values = [untagged(word).partition("=") for word in uses]
        for column in dict.fromkeys(tag for tag, _, _ in values):
            for group in near_identical(value for tag, _, value in values if tag == column):
                notes += [f"In the column {column}, these count apart: {listing(group)}."] * (
                    not group[0].lstrip("+-")[:1].isdigit()
                )
    elif groups := near_identical(uses):
        notes.append(
            f"These words are nearly the same, but count apart: {listing(map('/'.join, groups))}."
            f" If they mean the same, map one to the other: --rename {groups[0][1]}={groups[0][0]}."
        )
    return notes
