import pytest

from tests.models.dialects import Dialects
from tests.models.providers import use_bedrock
from tests.sources.helpers import serving


@pytest.fixture(scope="module")
def _dialects():
    server = Dialects()
    with serving(server.app) as server.url:
        yield server


@pytest.fixture
def dialects(_dialects, monkeypatch):
    """What every provider's client reaches."""
    _dialects.replies, _dialects.requests, _dialects.refusals = [], [], []
    use_bedrock(monkeypatch, _dialects.url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{_dialects.url}/v1")
    for name in ("ANTHROPIC_BASE_URL", "OLLAMA_HOST", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, _dialects.url)
    for provider in ("OPENAI", "ANTHROPIC", "GOOGLE"):
        monkeypatch.setenv(f"{provider}_API_KEY", "test")
    return _dialects
