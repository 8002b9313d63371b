"""A folder of records, with the checkpoints and embeddings that go with them."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from .errors import Problem
from .paths import SHIPPED_RESULTS, workspace
from .records import Record, read_record


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Make `folder`, and name it if a write fails."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise Problem(f"Cannot write to {folder}: {error.strerror}.") from None


def write_atomically(path: Path, content: bytes) -> None:
    """A reader finds the old file or the whole new one, whenever the writer dies."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    with writing_to(path.parent):
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            with suppress(OSError):
                draft.unlink()


def digest(checkpoint: bytes) -> str:
    return hashlib.sha256(checkpoint).hexdigest()[:16]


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

    def embeddings(self, key: str) -> Path | None:
        return next(iter(self._existing(f"embeddings/{key}.safetensors")), None)

    def checkpoint(self, record: Record) -> bytes | None:
        """The cached weights behind a record, if they are here and whole."""
        known = {record.weights} | {head.weights for head in record.heads.values()}
        cached = (path.read_bytes() for path in self._existing(f"weights/{record.key}.safetensors"))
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
