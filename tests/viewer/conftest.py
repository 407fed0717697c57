import contextlib
import shutil
import threading
from pathlib import Path

import httpx
import pytest

from boneax.cli.main import main
from boneax.settings.viewer import Viewer
from boneax.viewer import server
from boneax.viewer.desk import Desk

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="session")
def stored():
    """Each system's model file, in the newest format."""
    runs = sorted(STORED.glob("format*"))
    return {run.name.partition("-")[2]: run / "model.safetensors" for run in runs}


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    """Run a training command, and give its model file."""

    def run(*arguments):
        out = tmp_path_factory.mktemp("run")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("boneax.configure", lambda **_: None)
            assert main([*arguments, "--split=holdout", "--noablations", f"--out={out}"]) == 0
        return out / "model.safetensors"

    return run


@pytest.fixture(scope="session")
def images():
    return sorted((STORED / "images").iterdir())


@pytest.fixture
def folder(tmp_path, images):
    """A folder a class, of two images each."""
    for image, label in zip(images, ["fractured", "normal"] * 2, strict=True):
        (tmp_path / "data" / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(image, tmp_path / "data" / label)
    return tmp_path / "data"


@pytest.fixture
def viewer(tmp_path, stored):
    """Start a viewer of the named systems' models on a free port, and give a client of it."""
    with contextlib.ExitStack() as stack:

        def start(*models, train_demo=stored.get, **flags):
            flags = {"verdict_store": tmp_path / "verdicts.sqlite"} | flags
            settings = Viewer(model=[str(stored.get(model, model)) for model in models]).with_flags(
                **{name: str(value) if isinstance(value, Path) else value for name, value in flags.items()}
            )
            desk = stack.enter_context(contextlib.closing(Desk(settings, train_demo)))
            listener, web = stack.enter_context(server.listen(0)), server.web_server(desk)
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            thread = threading.Thread(target=web.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, web, "should_exit", True)
            return stack.enter_context(Client(base_url=address, timeout=120, trust_env=False))

        yield start


class Client(httpx.Client):
    def ask(self, question, image, model=0, **more):
        """`image` is a number, or a dropped file's name and bytes."""
        which, content = (
            ({"image": image}, None) if isinstance(image, int) else ({"name": image[0]}, image[1])
        )
        return self.post(f"/api/models/{model}/{question}", params=which | more, content=content)

    def answer(self, image, model=0):
        return self.ask("answer", image, model).raise_for_status().json()

    def give(self, image, verdict, model=0):
        self.ask("verdict", image, model, verdict=verdict).raise_for_status()
