"""What the viewer can be told."""

from dataclasses import dataclass

from boneax.settings.commands import Command
from boneax.settings.data import DataSettings
from boneax.settings.section import setting


@dataclass(frozen=True)
class Viewer(Command):
    """Viewer"""

    model: tuple[str, ...] = setting(
        (), "The model.safetensors of a run. Repeatable. Unset, the page offers the demos.", repeatable=True
    )
    data: str = setting("", "Images to step through: a folder, a table of them, or a public layout.")
    port: int = setting(8000, "The port on 127.0.0.1; 0 takes any free one.", at_least=0, at_most=65535)
    membership: str = setting("", "The module:name of your own membership function, if a model has one.")
    verdict_store: str = setting(
        "", "The SQLite file that keeps a reader's verdicts. Unset, one in your user data folder."
    )
    reader_accuracy: float = setting(
        0.75, "How often the reader is taken to be right, if HRD was trained without one.", above=0, below=1
    )
    reading: DataSettings = DataSettings()
