import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session", autouse=True)
def _no_download(request, tmp_path_factory):
    """The quick tests fetch no tokenizer, and do not depend on one that is cached."""
    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("markexpr") != "real":
            patch.setenv("HF_HUB_OFFLINE", "1")
            patch.setenv("HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
        yield
