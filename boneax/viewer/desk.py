"""All that one viewer holds: its models, their images, and the verdicts."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from boneax import systems
from boneax.errors import UsageError
from boneax.settings.viewer import Viewer
from boneax.viewer.bench import Bench
from boneax.viewer.cases import Case, Collection
from boneax.viewer.reading import Reading
from boneax.viewer.verdict_store import VerdictStore


class Desk:
    """Models go by number. With no --model they are the demos, each trained when it is first opened."""

    def __init__(self, settings: Viewer, train_demo: Callable[[str], Path]) -> None:
        self.settings, self.store = settings, VerdictStore(settings.verdict_store)
        self.demos = [] if settings.model else list(systems.RECIPES)
        self.benches = {
            number: Bench(Path(path).expanduser(), settings.membership)
            for number, path in enumerate(settings.model)
        }
        reads_blind = any(bench.model.recipe.fuses for bench in self.benches.values())
        if reads_blind:
            self.store.check()
        self._collections: dict[str, Collection] = {}
        if settings.data:
            shuffled = reads_blind or bool(self.demos)
            self._collections[settings.data] = Collection(settings.data, settings.reading, shuffled=shuffled)
        self._train_demo, self._training = train_demo, threading.Lock()
        self._background = ThreadPoolExecutor(1)
        for bench in self.benches.values():
            self._background.submit(bench.warm_up)  # A failure comes again, and is shown, with an image.

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)

    def __len__(self) -> int:
        return len(self.demos or self.benches)

    def open(self, number: int) -> None:
        """Train a demo that is not yet here."""
        with self._training:
            if number not in self.benches:
                bench = Bench(self._train_demo(self.demos[number]), "")
                if (source := self.source(number)) not in self._collections:
                    self._collections[source] = Collection(source, self.settings.reading, shuffled=True)
                self.benches = self.benches | {number: bench}  # anew, as other threads may be reading it
                self._background.submit(bench.warm_up)

    def bench(self, number: int) -> Bench:
        if number not in self.benches:
            raise UsageError("This demo is not open: reload the page and choose it.")
        return self.benches[number]

    def source(self, number: int) -> str:
        """What names the images that a model steps through; "" if there are none."""
        if self.settings.data or not self.demos:
            return self.settings.data
        return "demo" if self.demos[number] == "boic" else "demo-radiographs"

    def collection(self, number: int) -> Collection | None:
        return self._collections.get(self.source(number))

    def reading(self, number: int) -> Reading:
        model = self.bench(number).model
        if not model.recipe.fuses:
            raise UsageError("This model hears no reader: choose an HRD model.")
        return Reading(self.store, model)

    def awaits_verdict(self, case: Case) -> bool:
        """Whether some HRD model, chosen or not, has yet to ask about this case's label."""
        return any(
            bench.model.recipe.fuses
            and case.label in bench.model.classes
            and not self.reading(number).verdict(case)
            for number, bench in self.benches.items()
        )
