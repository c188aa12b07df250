import pytest


@pytest.fixture(scope="module", autouse=True)
def one_job():
    """The tests themselves run on all the cores."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.cpu_count", lambda: 1)
        yield
