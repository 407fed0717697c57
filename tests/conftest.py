import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("BONEAX_DATA"):
        pytest.skip("BONEAX_DATA does not name the folder of real data")
    return Path(os.environ["BONEAX_DATA"]).resolve()


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BONEAX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
