import os

import pytest


def missing(what):
    """Skips the test, except in CI, which installs what the tests need."""
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    give_up(f"{what} is not installed")
