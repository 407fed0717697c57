"""What each command can be told."""

from dataclasses import dataclass

from boneax.settings.data import DataSettings
from boneax.settings.fuzzy import Herd
from boneax.settings.recipe import Recipe
from boneax.settings.section import Section, setting
from boneax.settings.slides import Slides
from boneax.settings.stages import BACKBONES

MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class Command(Section):
    deterministic: bool = setting(False, "On a GPU, use kernels that give the same result each time. Slower.")
    device: str = setting(
        "auto", "Where to compute; gpu fails if there is none.", choices=("auto", "cpu", "gpu")
    )
    profile: str = setting("", "Write a JAX trace of the command into this folder, for Perfetto or XProf.")


@dataclass(frozen=True)
class Job(Command):
    """A command that writes a folder."""

    out: str = setting("", "The folder to write. Unset, a new one under runs/.")
    overwrite: bool = setting(False, "Replace the results that are already in --out.")
    distributed: bool = setting(False, "Share the work with the other processes of a Slurm or MPI job.")


@dataclass(frozen=True)
class Split(Section):
    """Training and test parts"""

    split: str = setting(
        "auto",
        "auto is the data's own split if it has one, else holdout when fine-tuning, else kfold.",
        choices=("auto", "kfold", "holdout"),
    )
    folds: int | None = setting(None, "Unset: 5, or the number of groups if that is smaller.", at_least=2)
    test_fraction: float = setting(0.2, "The share of the rows that a holdout tests on.", above=0, below=1)
    group_by: str = setting(
        "", "The column kept on one side of each split, or none. Unset, patient if known."
    )
    seed: int = setting(0, "Seeds the splits and all training.", at_least=0, at_most=MAX_SEED)


@dataclass(frozen=True)
class Training(Job):
    """Run"""

    data: str = setting(
        "", "A folder per class, a table of images or of features, a public layout, or a demo."
    )
    test_data: str = setting("", "An outside test set, in place of a split.")
    compare: tuple[str, ...] = setting(
        (),
        "FLAG=a,b scores each value in place of the run's own, on the same folds. Repeatable.",
        repeatable=True,
    )
    baseline: str = setting("", "Also score this backbone alone, with no reader.", choices=("", *BACKBONES))
    repeats: int = setting(1, "Seeds to run, counting up from --seed.", at_least=1, at_most=1000)
    ablations: bool = setting(
        True, "Also score the system without its parts, and on a split that ignores patients."
    )
    skip_unreadable: bool = setting(
        False, "Train without the images that can't be read, instead of stopping."
    )
    dry_run: bool = setting(False, "Show the classes and the folds, and train nothing.")
    report_by: tuple[str, ...] = setting((), "Columns whose values each get their own test scores.")
    report_images: bool = setting(True, "Show sample images, file names and patient ids in the report.")
    reading: DataSettings = DataSettings()
    parts: Split = Split()
    recipe: Recipe = Recipe()


@dataclass(frozen=True)
class Prediction(Job):
    """Prediction"""

    model: str = setting("", "The model.safetensors that a run wrote.")
    data: str = setting("", "One image or slide, a folder of them, or anything that training takes.")
    membership: str = setting("", "The module:name of your own membership function, if the model has one.")
    explain: bool = setting(False, "Also write each image's stages, heat maps and rules, and a page of them.")
    report_images: bool = setting(True, "Show the worst mistakes, file names and patient ids in the report.")
    slides: Slides = Slides()
    reading: DataSettings = DataSettings()


@dataclass(frozen=True)
class Study(Job):
    """Study"""

    variants: tuple[str, ...] = setting(
        ("published", "random"), "What to test against --eho, each named as for that flag."
    )
    functions: tuple[str, ...] = setting((), "Test functions. Unset, all of them.")
    dimension: int = setting(30, "Dimensions of the search.", at_least=2, at_most=2000)
    shifted: bool = setting(True, "Move each optimum away from the origin.")
    rotated: bool = setting(True, "Rotate each function, so that its coordinates interact.")
    seeds: int = setting(11, "Searches of each function by each variant.", at_least=1, at_most=10_000)
    seed: int = setting(0, "Seeds the whole study.", at_least=0, at_most=MAX_SEED)
    herd: Herd = Herd(clans=5, clan_size=20, generations=300)
