"""From class names to their factors, and to the other classes that their words could make."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from math import prod

import numpy as np

from ..errors import Problem, listing
from ..names import MAX_NAMES, Classes, check_order, hold_out, vocabulary, word_list, words


def factors(names: Sequence[str]) -> dict[str, list[str]]:
    """Groups of words that exclude each other, as red and blue do, each under a title.

    Where every word keeps to one place in names of one length, a place is a factor. Otherwise the
    most constrained word joins the first group that has no word with which it shares a name.
    """
    lists = list(map(word_list, names))
    groups = [set(place) for place in zip(*lists, strict=False)]
    if len(set(map(len, lists))) > 1 or sum(map(len, groups)) != len(vocabulary(names)):
        beside, groups = defaultdict[str, set[str]](set), []
        for name in names:
            for word in words(name):
                beside[word] |= words(name)
        left = vocabulary(names)
        while left:
            barred = {w: [bool(beside[w] & group) for group in groups] for w in left}
            left.remove(word := max(left, key=lambda w: (sum(barred[w]), len(beside[w]))))
            if all(barred[word]):
                groups.append(set())
            groups[[*barred[word], False].index(False)].add(word)
    found = {}
    for group in map(sorted, groups):
        tag, *others = {word.rpartition("=")[0] and word.partition("=")[0] for word in group}
        found[tag if tag and not others and tag not in found else listing(group, 3)] = group
    return found


def with_unseen(classes: Classes, names: Iterable[str]) -> Classes:
    """`classes`, followed by those of `names` that are new. They must be made of its words."""
    spelling, known = {words(name): name for name in classes.names}, set(vocabulary(classes.names))
    for name in names:
        if unknown := sorted(words(name) - known):
            raise Problem(
                f"No seen class has the word {unknown[0]!r} of {name!r}. "
                f"The words are {listing(sorted(known))}."
            )
        check_order(name, spelling.setdefault(words(name), name), classes.names)
    every = list(spelling.values())
    return hold_out(every, [*classes.holdout, *every[len(classes.names) :]])


def open_world(classes: Classes) -> Classes:
    """With every combination of a word from each factor, or none if some class has none."""
    choices = [
        group + [""] * any(words(name).isdisjoint(group) for name in classes.names)
        for group in factors(classes.names).values()
    ]
    if (count := prod(map(len, choices))) > MAX_NAMES:
        raise Problem(
            f"These words make {count:,} combinations; the limit is {MAX_NAMES:,}. "
            "List the unseen classes that you need."
        )
    first, known = classes.names[0], set(map(words, classes.names))
    separator = next((each for each in " _" if each in first.strip()), "-")
    made = (separator.join(filter(None, chosen)) for chosen in product(*choices))
    return with_unseen(classes, [name for name in made if name and words(name) not in known])


def hidden_in_turn(classes: Classes, folds: int, seed: int = 0) -> list[list[str]]:
    """Deal the seen classes into up to `folds` groups, any one of which leaves every word taught.

    A class joins the group with which it shares the fewest words. One that fits none is left out.
    """
    names = sorted(set(classes.names) - set(classes.holdout), key=lambda name: sorted(words(name)))
    uses = Counter(word for name in names for word in words(name))
    groups: list[tuple[list[str], Counter[str]]] = [([], Counter()) for _ in range(folds)]
    for name in (names[k] for k in np.random.default_rng(seed).permutation(len(names))):
        free = [g for g in groups if all(g[1][word] + 1 < uses[word] for word in words(name))]
        if free:
            group, used = min(free, key=lambda g: (sum(g[1][w] for w in words(name)), len(g[0])))
            group.append(name)
            used.update(words(name))
    if not groups[1][0]:
        raise Problem("Fewer than two classes can be hidden while every word stays in training.")
    return [group for group, _ in groups if group]
