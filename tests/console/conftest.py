import pytest

from tests.console.visitor import Visitor
from tests.support.oauth import ORIGIN


@pytest.fixture(autouse=True)
def public_url(service):
    service.configure(PUBLIC_URL=ORIGIN)


@pytest.fixture
def visitor(service, agent):
    """Signed in with a key that has every scope."""
    return Visitor.signed_in(service, agent.key)
