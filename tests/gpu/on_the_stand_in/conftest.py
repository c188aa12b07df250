"""These files are only for the pytest that test_stand_in.py starts."""

import pytest
from gpu.stand_in import StandIn

collect_ignore_glob = ["*.py"]  # unless one is named on the command line


@pytest.fixture
def driver():
    driver = StandIn()
    yield driver
    driver.on_launch(None)
