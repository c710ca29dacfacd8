import pytest


@pytest.fixture(scope="session")
def rivers(doe_rivers):
    return doe_rivers
