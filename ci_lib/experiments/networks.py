"""Open a recorded run."""

import warnings
from pathlib import Path

from tqdm import tqdm

from ..errors import Problem
from ..speed.hardware import Hardware
from .files import write_atomically
from .outcomes import Outcome, execute
from .plans import Run
from .store import open_store
from .sweeps import sweep


def load_network(run: Run, results: str | Path | None = None) -> Outcome:
    """The network and heads behind a run's record, from its stored weights or by training again."""
    if not isinstance(run, Run):
        raise Problem(f"Expected one Run, such as plan(...)[0], not a {type(run).__name__}.")
    (record,), store = sweep([run], results), open_store(results)
    device, precision = record.provenance.device, record.provenance.precision
    hardware = Hardware("cpu" if device == "cpu" else "auto", precision.replace("bfloat16", "auto"))
    if checkpoint := store.checkpoint(record):
        return execute(run, hardware, 1, earlier=(record, checkpoint))
    with tqdm(desc="Training again", total=run.epochs, unit="epoch") as bar:
        outcome = execute(run, hardware, 1, lambda loss: bar.update())
    if outcome.record.weights == record.weights:
        write_atomically(store.folder / f"weights/{record.key}.safetensors", outcome.checkpoint)
    else:
        warnings.warn(
            f"The {run} was recorded on other hardware or versions, and came out differently here. "
            "This network scores as its own .record says.",
            stacklevel=2,
        )
    return outcome
