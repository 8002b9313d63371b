"""Readings: ways to fill in what the paper leaves open. docs/readings.md has the study's design."""

from dataclasses import dataclass, field, replace
from functools import partial

from ..data import Source
from ..errors import Problem, check_choice
from ..heads import Head, probe
from ..methods import Method
from ..model import Backbone
from ..shapes import Shapes


@dataclass(frozen=True)
class Reading:
    """The defaults are the literal reading, which adds as little as it can to the paper's text."""

    name: str = field(compare=False)
    activation: str = "none"  # after the 4 x 4 convolution: "relu", or "batch norm and relu"
    background: int = 0  # 255 is white
    palette: str = "even"  # or "named"
    images: int = 1  # times the scale's own number of training and validation images
    watches: str = "training"  # the loss that the scheduler follows, or "validation"
    own_data: bool = True  # whether each seed draws new images

    @property
    def study(self) -> str:
        return {"literal": "reproduction", "closest": "closest"}.get(self.name, "readings")

    def data(self, literal: Source, seed: int) -> Source:
        if self == LITERAL:
            return literal
        if not isinstance(literal, Shapes):
            raise Problem(
                f"The reading {self.name} changes how shapes are drawn, so it needs them."
            )
        return replace(
            literal,
            background=self.background,
            palette=self.palette,
            train=literal.train * self.images,
            validation=literal.validation * self.images,
            seed=seed + 1,
        )

    def backbone(self, literal: Backbone) -> Backbone:
        if self.activation == "none":
            return literal
        return partial(literal, activation=self.activation)  # type: ignore[call-arg]

    def method(self, literal: Method) -> Method:
        if self == LITERAL:
            return literal
        fit = partial(probe, watches=self.watches)
        heads = [replace(head, fit=fit) if head.fit is probe else head for head in literal.heads]
        unfrozen = Head("probe-unfrozen", partial(fit, shuffles=4))
        return replace(literal, watches=self.watches, heads=(*heads, unfrozen))


LITERAL = Reading("literal", own_data=False)

# An orthogonal array: in any two columns, every pair of choices occurs equally often. Each row is
# trained once and scored with both probes, which makes 24 of the 96 possible readings.
SCREENED = (
    Reading("1", "none", 0, "even", 1, "training"),
    Reading("2", "none", 0, "named", 1, "validation"),
    Reading("3", "none", 255, "even", 4, "validation"),
    Reading("4", "none", 255, "named", 4, "training"),
    Reading("5", "relu", 0, "even", 4, "validation"),
    Reading("6", "relu", 0, "named", 4, "training"),
    Reading("7", "relu", 255, "even", 1, "validation"),
    Reading("8", "relu", 255, "named", 1, "training"),
    Reading("9", "batch norm and relu", 0, "even", 4, "training"),
    Reading("10", "batch norm and relu", 0, "named", 1, "validation"),
    Reading("11", "batch norm and relu", 255, "even", 1, "training"),
    Reading("12", "batch norm and relu", 255, "named", 4, "validation"),
)
# Chosen by fit: of the rows that ran at paper scale, the nearest to eight published accuracies.
CLOSEST = replace(SCREENED[7], name="closest")
# Row 1 with one change each, to tell the effect of the background from that of the ReLU.
VARIED = (Reading("1-white", background=255), Reading("1-relu", activation="relu"))
READINGS = {reading.name: reading for reading in (LITERAL, CLOSEST, *SCREENED, *VARIED)}


def named_reading(name: str) -> Reading:
    check_choice("reading", name, READINGS)
    return READINGS[name]
