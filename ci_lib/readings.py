"""Readings: ways to fill in what the paper leaves open. docs/readings.md has the study's design."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Reading:
    """The defaults are the literal reading, which adds as little as it can to the paper's text."""

    name: str = field(compare=False)
    activation: str = "none"  # after the 4 x 4 convolution: "relu", or "batch norm and relu"
    background: int = 0  # 255 is white
    palette: str = "even"  # or "named"
    images: int = 1  # times the scale's own number of training and validation images
    watches: str = "training"  # the loss that the scheduler follows, or "validation"
    probe: str = "probe"  # the head that stands for the paper's probe, or "probe-unfrozen"
    own_data: bool = True  # whether each seed draws new images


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
READINGS = {reading.name: reading for reading in (LITERAL, *SCREENED)}
