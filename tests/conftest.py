import importlib.util
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


def _require(is_present, reason):
    """A green CI run must mean that everything ran, so there a missing thing fails."""
    if not is_present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """Other people's models and data. They are no part of the repository, so even CI may lack them."""
    if not SHARED.is_dir():
        pytest.skip("needs the folder ../shared")
    return SHARED


@pytest.fixture(scope="session")
def need_tool():
    return lambda name: _require(shutil.which(name), f"needs the program {name}")


@pytest.fixture(scope="session")
def need_package():
    return lambda name: _require(importlib.util.find_spec(name), f"needs the package {name}")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
