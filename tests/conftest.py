import os
from pathlib import Path

import pytest


@pytest.fixture
def root():
    return Path(__file__).parent.parent


@pytest.fixture
def programs():
    return Path(os.environ["TENSORCMP_BIN"])
