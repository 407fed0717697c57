"""`boneax COMMAND --flag=value …`, which `python -m train.COMMAND` calls too."""

import gc
import io
import sys
import warnings
from collections.abc import Sequence

from boneax import systems
from boneax.cli import flags
from boneax.configuration import restart_with_huge_pages
from boneax.errors import UsageError
from boneax.settings.commands import Command, Prediction, Study, Training
from boneax.settings.viewer import Viewer

COMMANDS: dict[str, tuple[str, Command]] = {
    **{
        name: (getattr(systems, name).__doc__, Training(recipe=recipe))
        for name, recipe in systems.RECIPES.items()
    },
    "predict": ("Classify new images, slides or rows with a saved model.", Prediction()),
    "viewer": ("See a model's answers and their reasons, in a browser.", Viewer()),
    "eho": ("Compare optimisers on test functions.", Study()),
}
_HELP = {"--help", "-h", "--helpfull", "--helpshort"}


def _run(name: str, arguments: Sequence[str]) -> None:
    if name not in COMMANDS:
        raise UsageError(f"There is no command '{name}': choose from {', '.join(COMMANDS)}.")
    description, defaults = COMMANDS[name]
    if _HELP.intersection(arguments):
        print(f"{description}\n\n{flags.manual(defaults)}")
        return
    settings = flags.parse(defaults, arguments)
    gc.disable()  # imports make many objects and no garbage
    from boneax.cli import actions  # only now, so that help and wrong flags need no JAX

    gc.freeze()
    gc.set_threshold(100_000)  # tracing, too, makes many objects that last
    gc.enable()
    sys.path.append("")  # for module:name; last, so that the user's files hide no library
    warnings.filterwarnings("ignore", "Image size")  # Pillow's; the reader refuses such an image by name
    actions.configure_jax(settings)
    with actions.profiled(settings.profile), actions.one_voice():
        if isinstance(settings, Training):
            actions.train(name, settings)
        elif isinstance(settings, Prediction):
            actions.predict(settings)
        elif isinstance(settings, Viewer):
            actions.view(settings)
        elif isinstance(settings, Study):
            actions.compare_optimisers(settings)


def main(arguments: Sequence[str]) -> int:
    """The exit status: 0, 1 for something that the user can mend, or 130 after Ctrl-C."""
    name, *rest = arguments or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    if name in _HELP:
        print("Usage: boneax COMMAND [--help] [--flag=value …]\n")
        print("\n".join(f"  {command:<9}{description}" for command, (description, _) in COMMANDS.items()))
        return 0
    try:
        _run(name, rest)
    except (UsageError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. A training run resumes if it is given the same --out.", file=sys.stderr)
        return 130
    return 0


def launch(*command: str) -> None:
    """The whole process: `boneax …`, or `python -m train.COMMAND …`."""
    typed = sys.argv[1:]
    # Not when another program runs this one inside itself.
    if typed and sys.orig_argv[-len(typed) :] == typed:
        restart_with_huge_pages()
    status = main([*command, *typed])
    gc.freeze()  # or Python looks through every library's objects once more as it exits
    sys.exit(status)
