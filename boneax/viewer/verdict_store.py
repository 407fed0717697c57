"""A reader's verdicts, in one SQLite file whose transactions make sharing it safe.

A verdict belongs to a set of classes and to a file's name and bytes. So it follows a folder that is moved,
and never passes to another image of the same name.
"""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import platformdirs

from boneax.errors import UsageError
from boneax.viewer.cases import Case

_WAIT_SECONDS = 30
_TABLE = """CREATE TABLE IF NOT EXISTS verdicts (
    classes TEXT, dropped INTEGER, name BLOB, sha256 TEXT, blind TEXT, second_look TEXT,
    PRIMARY KEY (classes, dropped, name, sha256))"""


class Verdict(NamedTuple):
    """Each is a class's name, or "" for no verdict."""

    blind: str
    second_look: str | None = None
    """The latest of those given after the answer was shown."""

    @property
    def latest(self) -> str:
        return self.blind if self.second_look is None else self.second_look


class VerdictStore:
    def __init__(self, path: str) -> None:
        self.path = Path(path or platformdirs.user_data_path("boneax") / "verdicts.sqlite").expanduser()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=_WAIT_SECONDS)) as database, database:
                database.execute(_TABLE)
                yield database
        except (OSError, sqlite3.Error) as error:
            raise UsageError(
                f"Can't keep verdicts in {self.path} ({error}): give --verdict_store another file."
            ) from error

    def check(self) -> None:
        """Fail now, if at all, and not at the reader's first verdict."""
        with self._transaction() as database:
            database.execute("BEGIN IMMEDIATE")

    def get(self, classes: Sequence[str], case: Case) -> Verdict | None:
        query = "SELECT blind, second_look FROM verdicts WHERE (classes, dropped, name, sha256) = (?,?,?,?)"
        with self._transaction() as database:
            found = database.execute(query, _key(classes, case)).fetchone()
        return found and Verdict(*found)

    def add(self, classes: Sequence[str], case: Case, verdict: Verdict) -> None:
        """The first verdict on a case stays its blind one; of any later, the latest is its second look."""
        query = "INSERT INTO verdicts VALUES (?,?,?,?,?,?) ON CONFLICT DO UPDATE SET second_look = ?"
        with self._transaction() as database:
            database.execute(query, (*_key(classes, case), *verdict, verdict.latest))

    def by_name(self, classes: Sequence[str], *, dropped: bool) -> dict[str, dict[str, Verdict]]:
        """By each file's name, and then by its digest."""
        query = "SELECT name, sha256, blind, second_look FROM verdicts WHERE (classes, dropped) = (?,?)"
        found: dict[str, dict[str, Verdict]] = {}
        with self._transaction() as database:
            for name, digest, *verdict in database.execute(query, (_question(classes), dropped)):
                found.setdefault(os.fsdecode(name), {})[digest] = Verdict(*verdict)
        return found


def _question(classes: Sequence[str]) -> str:
    return json.dumps(sorted(classes))


def _key(classes: Sequence[str], case: Case) -> tuple[str, bool, bytes, str]:
    return _question(classes), case.row is None, os.fsencode(case.name), case.digest
