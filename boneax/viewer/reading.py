"""Blind reading for HRD: which images have a verdict, and the table of them that training takes."""

from collections.abc import Iterator, Mapping

from boneax.data import verdicts
from boneax.data.images import UnreadableImage
from boneax.errors import UsageError
from boneax.report.spreadsheet import csv_bytes
from boneax.systems.model import Model
from boneax.viewer.cases import Case, Collection
from boneax.viewer.verdict_store import Verdict, VerdictStore

_HEADER = ("image", "reader", "second_look", "sha256")


class Reading:
    """The verdicts on one model's classes. One that came with --data counts as given blind."""

    def __init__(self, store: VerdictStore, model: Model) -> None:
        self._store, self._classes, self._positive = store, model.classes, model.positive

    def _from_data(self, case: Case) -> Verdict | None:
        if case.row is None:
            return None
        (number,) = verdicts.numbered(case.row, self._classes, self._positive)
        return None if number == verdicts.MISSING else Verdict(self._classes[number])

    def verdict(self, case: Case) -> Verdict | None:
        return self._store.get(self._classes, case) or self._from_data(case)

    def give(self, case: Case, verdict: str) -> None:
        if verdict not in ("", *self._classes):
            raise UsageError(f"'{verdict}' is no class of this model: give one of its classes, or none.")
        earlier = self._from_data(case)
        self._store.add(self._classes, case, Verdict(earlier.blind, verdict) if earlier else Verdict(verdict))

    def next_unread(self, collection: Collection, after: int) -> int | None:
        """Going round past the last image, and passing over files that can't be opened."""
        stored = self._store.by_name(self._classes, dropped=False)
        for step in range(1, len(collection) + 1):
            number = (after + step) % len(collection)
            if (case := _opened(collection, number)) and not self._among(stored, case):
                return number
        return None

    def _among(self, stored: Mapping[str, Mapping[str, Verdict]], case: Case) -> Verdict | None:
        return stored.get(case.name, {}).get(case.digest) or self._from_data(case)

    def table(self, collection: Collection | None) -> bytes:
        """Of the collection's images or, with None, of all that were ever dropped."""
        found = self._of_dropped() if collection is None else self._of(collection)
        rows = ([_as_path(name), one.blind, one.second_look or "", digest] for name, digest, one in found)
        return csv_bytes(_HEADER, sorted(rows))

    def _of(self, collection: Collection) -> Iterator[tuple[str, str, Verdict]]:
        stored = self._store.by_name(self._classes, dropped=False)
        given = collection.dataset.columns.get("reader", [""] * len(collection))
        for number, name in enumerate(collection.dataset.names):
            case = _opened(collection, number) if name in stored or given[number] else None
            if case and (verdict := self._among(stored, case)):
                yield name, case.digest, verdict

    def _of_dropped(self) -> Iterator[tuple[str, str, Verdict]]:
        for name, files in self._store.by_name(self._classes, dropped=True).items():
            for digest, verdict in files.items():
                # Under a name that is in no data, training lists a verdict and gives it to no wrong image.
                yield name if len(files) == 1 else f"{name} ({digest[:12]})", digest, verdict


def _opened(collection: Collection, number: int) -> Case | None:
    try:
        return collection[number]
    except UnreadableImage:
        return None


def _as_path(name: str) -> str:
    """`./=a.png` is no formula to a spreadsheet, and the same file to training; `'=a.png` would not be."""
    return f"./{name.lstrip()}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
