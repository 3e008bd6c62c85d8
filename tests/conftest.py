import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keep every test away from the user's voices and caches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ECHO_CPU_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("ECHO_CPU_MODEL", raising=False)
        yield


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """A model folder with random weights."""
    from tests.small import write_model

    return write_model(tmp_path_factory.mktemp("small"))
