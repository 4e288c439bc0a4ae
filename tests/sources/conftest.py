import pytest

from tests.sources.helpers import serving
from tests.sources.web_service import make_app


@pytest.fixture(scope="module")
def services():
    one, two = make_app(), make_app()
    with serving(one) as one.state.url, serving(two) as two.state.url:
        yield one.state, two.state


@pytest.fixture
def api(services):
    """A web service on loopback, with its `url` and the `requests` that it has had."""
    services[0].requests.clear()
    return services[0]


@pytest.fixture
def other_host(services):
    services[1].requests.clear()
    return services[1]
