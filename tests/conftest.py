import gc
import os
import signal
import sys

import pytest
from hypothesis import settings
from starlette.routing import Router

from tests.openai_server import OpenAIServer
from tests.sources.helpers import serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A background job ignores Ctrl-C, and the processes that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# uv installs no bytecode. Without it, each process that a test starts spends most of its time compiling libraries.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

_OUTSIDE = (
    "PLANFOLD_",
    "OPENAI_",
    "ANTHROPIC_",
    "LANGSMITH_",
    "LANGCHAIN_",
    "OTEL_",
    "AWS_",
    "GOOGLE_",
    "GEMINI_",
    "OLLAMA_",
)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks all that the libraries made on import.


@pytest.fixture(autouse=True)
def isolated(request, monkeypatch, tmp_path_factory):
    """No test sees the user's keys, settings or runs, so none can reach a real provider."""
    keeps_weights = request.node.get_closest_marker("local_model")
    for name in [name for name in os.environ if name.startswith(_OUTSIDE)]:
        if not (keeps_weights and name == "PLANFOLD_CACHE_DIR"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("planfold")
    monkeypatch.setenv("PLANFOLD_DATA_DIR", str(home / "data"))
    if not keeps_weights:
        monkeypatch.setenv("PLANFOLD_CACHE_DIR", str(home / "cache"))


@pytest.fixture(scope="session")
def host():
    """Serves an app and gives its URL. Stopping a server takes 0.2 s, so apps share one, each under its own path."""
    router = Router()

    def mount(app):
        router.mount(path := f"/{len(router.routes)}", app)
        return url + path

    with serving(router) as url:
        yield mount


@pytest.fixture
def openai(monkeypatch, host):
    """What `openai:NAME` reaches. Set its `replies`, and read its `requests`."""
    server = OpenAIServer()
    monkeypatch.setenv("OPENAI_BASE_URL", f"{host(server.app)}/v1")
    return server
