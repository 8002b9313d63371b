"""The development tasks on the SET cards, on which `fit`'s defaults are chosen."""

from itertools import product

PLURALS = {"ovals": "oval", "diamonds": "diamond", "squiggles": "squiggle"}
FACTORS = "123", ("green", "purple", "red"), ("empty", "solid", "striped"), tuple(PLURALS.values())
# A third of the 81 cards: those whose four places add up to a multiple of three.
A_THIRD = [
    "-".join(factor[place] for factor, place in zip(FACTORS, places, strict=True))
    for places in product(range(3), repeat=4)
    if sum(places) % 3 == 0
]
TASKS = {
    "9 classes": {"holdout": ["red-oval", "green-diamond"], "keep": FACTORS[1] + FACTORS[3]},
    "81 classes": {"holdout": A_THIRD},
}
