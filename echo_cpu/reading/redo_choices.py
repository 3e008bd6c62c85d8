"""Which chunks of a text the user has had made again. That is their work, so it lives with their data.

A file holds digests of the chunks, and none of their text. docs/formats.md describes it.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import EchoError
from ..storage.cache import Cache, digest
from ..storage.files import data_dir
from ..storage.records import read_record, write_record

VERSION = 1


class RedoChoices:
    def __init__(self, key: str, old_keys: Iterable[str]) -> None:
        self._path = _path(key)
        for old in (path for path in map(_path, old_keys) if path.exists() and not self._path.exists()):
            old.replace(self._path)
        record = read_record(self._path, VERSION) if self._path.exists() else {"redone": {}, "unfinished": []}
        if not (record and isinstance(record.get("redone"), dict) and isinstance(record.get("unfinished"), list)):
            raise EchoError(
                f"The choices of redone chunks in {str(self._path)!r} are damaged, or from a newer echo-cpu. "
                "Delete that file to go on without them."
            )
        self.redone: dict[str, int] = record["redone"]  # how often, by the digest of a chunk's text
        self._unfinished: list[str] = record["unfinished"]  # asked for by a reading that did not reach its end

    def redo(self, texts: Iterable[str]) -> None:
        """A retake that was asked for but never delivered stands, so that a stopped command can be repeated."""
        if new := sorted(set(map(digest, texts)) - set(self._unfinished)):
            self.redone |= {chunk: self.redone.get(chunk, 0) + 1 for chunk in new}
            self._unfinished += new
            self._save()

    def finish(self) -> None:
        if self._unfinished:
            self._unfinished = []
            self._save()

    def _save(self) -> None:
        try:
            write_record(self._path, VERSION, {"redone": self.redone, "unfinished": self._unfinished})
        except OSError as error:
            raise _cannot_keep(error) from error


def migrate_notes(cache: Cache) -> None:
    """Release 269069f kept redo choices in the cache, beside a text's opening. Move each to where it now belongs."""
    for path in cache.folder.glob("*.notes"):
        facts = entry.facts if (entry := cache.get("notes", path.stem)) else {}
        if facts.get("redone"):
            redone = {digest(text): count for text, count in facts["redone"].items()}
            try:
                write_record(_path(path.stem), VERSION, {"redone": redone, "unfinished": []})
            except OSError as error:
                raise _cannot_keep(error) from error
        if facts.get("opening"):
            cache.put("memo", path.stem, facts={name: facts[name] for name in ("opening", "landmarks")})
        with suppress(OSError):
            path.unlink()


def _path(key: str) -> Path:
    return data_dir() / "redo" / f"{key}.json"


def _cannot_keep(error: OSError) -> EchoError:
    return EchoError(
        f"Cannot keep the choice of redone chunks in {str(data_dir())!r}: {error.strerror or error}. "
        "Free some space, check its permissions or set ECHO_CPU_HOME."
    )
