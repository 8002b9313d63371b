"""A folder of records, with the checkpoints and embeddings that go with them."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from ..errors import Problem
from .files import SHIPPED_RESULTS, digest, workspace, write_atomically
from .keys import is_readers, matcher
from .plans import Run
from .records import Record, read_record


@dataclass(frozen=True)
class Store:
    """New files go to `folder`. Records are looked for in `read_only` first."""

    folder: Path
    read_only: tuple[Path, ...] = ()

    def _existing(self, name: str) -> list[Path]:
        paths = (folder / name for folder in (*self.read_only, self.folder))
        # Path.exists would raise in a folder that we may not enter; the first write names that.
        return list(filter(os.path.exists, paths))

    def record(self, key: str) -> Record | None:
        """The record with this key, with every head that has been fitted for it."""
        found = None
        for path in self._existing(f"{key}.json"):
            record = read_record(path)
            if record.key != key:
                raise Problem(f"{path} is damaged: it holds the record {record.key}.")
            found = merge(found, record)
        return found

    @cached_property
    def _with_readers_code(self) -> list[Record]:
        folders = *self.read_only, self.folder
        paths = (path for folder in folders for path in folder.glob("?" * 16 + ".json"))
        return [record for record in map(read_record, paths) if is_readers(record.settings)]

    def adopt(self, run: Run) -> None:
        """Give `run` the keys of an older record of it, in which a function's comments counted."""
        if is_readers(run.described[0]) and not self._existing(f"{run.key}.json"):
            older = (each for each in self._with_readers_code if each.seed == run.seed)
            matches = matcher(run)
            vars(run)["key"] = next((r.key for r in older if matches(r.settings)), run.key)
        if is_readers(run.described[1:]) and (record := self.record(run.key)):
            for place, head in enumerate(run.method.heads):
                matches = matcher(head)
                keys = (key for key, each in record.heads.items() if matches(each.settings))
                run.head_keys[place] = next(keys, run.head_keys[place])

    def embeddings(self, key: str) -> Path | None:
        return next(iter(self._existing(f"embeddings/{key}.safetensors")), None)

    def checkpoint(self, record: Record) -> bytes | None:
        """The shipped or cached weights behind a record, if they are here and whole."""
        known = {record.weights} | {head.weights for head in record.heads.values()}
        names = (f"{kind}/{record.key}.safetensors" for kind in ("networks", "weights"))
        cached = (path.read_bytes() for name in names for path in self._existing(name))
        return next((each for each in cached if digest(each) in known), None)

    def save(
        self, record: Record, checkpoint: bytes | None = None, embeddings: bytes | None = None
    ) -> None:
        record = merge(self.record(record.key), record)
        write_atomically(self.folder / f"{record.key}.json", msgspec.json.encode(record) + b"\n")
        if embeddings:
            write_atomically(self.folder / f"embeddings/{record.key}.safetensors", embeddings)
        if checkpoint:
            write_atomically(self.folder / f"weights/{record.key}.safetensors", checkpoint)


def merge(old: Record | None, new: Record) -> Record:
    """A record only ever gains heads and labels; nothing in it is replaced."""
    if old is None:
        return new
    added = {key: head for key, head in new.heads.items() if key not in old.heads}
    aliases = old.aliases + [each for each in new.labels if each not in old.labels]
    return msgspec.structs.replace(old, heads=old.heads | added, aliases=aliases)


def open_store(folder: str | Path | None = None) -> Store:
    """That folder alone; by default, the shipped records and then results/."""
    if not folder:
        return Store(workspace() / "results", (SHIPPED_RESULTS,))
    return Store(Path(folder).expanduser().resolve())
