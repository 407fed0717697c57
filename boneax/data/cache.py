"""What runs remember between them, in one SQLite file whose transactions make sharing it safe."""

import hashlib
import math
import os
import shutil
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from pathlib import Path

import numpy as np
from jaxtyping import Float32
from numpy.typing import ArrayLike

from boneax.configuration import cache_folder, compiled_folder
from boneax.errors import UsageError

# Part of every key: raise it when decoding, resizing or the stored form changes.
VERSION = 1
DEFAULT_GIGABYTES = 4
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_WAIT_SECONDS = 120


def demo_folder() -> Path:
    return cache_folder() / "synthetic-demo"


def clear() -> None:
    """Forget the features, surveys, compiled programs and demos. Other files in the folder stay."""
    Store().clear()
    for made in (demo_folder(), compiled_folder()):
        shutil.rmtree(made, ignore_errors=True)


def _size_limit() -> int:
    given = os.environ.get("BONEAX_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return max(0, math.floor(float(given) * 1e9))
    except (ValueError, OverflowError):
        raise UsageError(f"BONEAX_CACHE_GB={given} is not a size: give a number of gigabytes.") from None


class Store:
    """Bytes by topic and name. A damaged entry is absent; past the size limit the oldest entries go."""

    def __init__(self, directory: Path | None = None, max_bytes: int | None = None) -> None:
        self.path = (directory or cache_folder()) / "cache.sqlite"
        self.max_bytes = _size_limit() if max_bytes is None else max_bytes

    def get(self, topic: str, names: Iterable[str]) -> dict[str, bytes]:
        keys = {name: _key(topic, name) for name in names}

        def select(database: sqlite3.Connection) -> dict[str, bytes]:
            query = "SELECT CAST(value AS BLOB), CAST(checksum AS INTEGER) FROM entries WHERE key = ?"
            return {
                name: value
                for name, key in keys.items()
                for value, checksum in database.execute(query, (key,))
                if value is not None and checksum == _checksum(key, value)
            }

        return self._transaction(select, "DEFERRED")

    def put(self, topic: str, values: Mapping[str, bytes]) -> None:
        keyed = {_key(topic, name): value for name, value in values.items()}

        def insert(database: sqlite3.Connection) -> None:
            rows = ((key, _checksum(key, value), value) for key, value in keyed.items())
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
            evict = "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY rowid LIMIT 16)"
            while _bytes_used(database) > self.max_bytes and database.execute(evict).rowcount:
                pass

        if keyed:
            self._transaction(insert, "IMMEDIATE")

    def clear(self) -> None:
        self._transaction(lambda database: database.execute("DELETE FROM entries"), "IMMEDIATE")

    def _transaction[Result](self, work: Callable[[sqlite3.Connection], Result], locking: str) -> Result:
        try:
            try:
                return self._attempt(work, locking)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF not in _DAMAGE:
                    raise
                self.path.unlink(missing_ok=True)
                return self._attempt(work, locking)
        except (sqlite3.DatabaseError, OSError) as error:
            raise UsageError(
                f"Can't use the cache {self.path} ({error}): free some space, "
                "or set BONEAX_CACHE to another folder."
            ) from error

    def _attempt[Result](self, work: Callable[[sqlite3.Connection], Result], locking: str) -> Result:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=_WAIT_SECONDS, isolation_level=None)) as database:
            if not database.execute("PRAGMA page_count").fetchone()[0]:
                database.execute("PRAGMA auto_vacuum = FULL")  # so that the file shrinks with its entries
            database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, checksum, value)")
            database.execute(f"BEGIN {locking}")
            result = work(database)
            database.execute("COMMIT")
            return result


def _key(topic: str, name: str) -> bytes:
    return hashlib.sha256(repr((VERSION, str(topic), str(name))).encode()).digest()


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


def _bytes_used(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size


class FeatureCache:
    """Feature vectors by an image's digest and a key that spells out all else that they depend on."""

    def __init__(self, directory: Path | None = None, max_bytes: int | None = None) -> None:
        self._store = Store(directory, max_bytes)

    def get_many(
        self, computation_key: str, digests: Iterable[str]
    ) -> dict[str, Float32[np.ndarray, " _size"]]:
        """The vectors that are there and whole, as read-only arrays."""
        found = self._store.get(f"features {computation_key}", digests)
        return {digest: np.frombuffer(value, "<f4") for digest, value in found.items()}

    def put_many(self, computation_key: str, vectors: Mapping[str, ArrayLike]) -> None:
        values = {digest: np.asarray(vector, "<f4").tobytes() for digest, vector in vectors.items()}
        self._store.put(f"features {computation_key}", values)

    def clear(self) -> None:
        self._store.clear()
