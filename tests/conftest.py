from contextlib import ExitStack
from uuid import uuid4

import pytest
from hypothesis import settings

from tests.support.processes import Redis, Server

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def start(tmp_path):
    """Starts servers that share one data folder, and kills them afterwards."""
    with ExitStack() as running:
        yield lambda **options: running.enter_context(Server(tmp_path, **options))


@pytest.fixture
def own_redis(tmp_path):
    with Redis(tmp_path / "redis") as process:
        yield process


@pytest.fixture(params=["sqlite", "redis"])
def store(request):
    """The settings for each kind of store."""
    return {"redis_url": request.getfixturevalue("own_redis").url} if request.param == "redis" else {}


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("sqlite")) as process:
        yield process


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("redis")
    with Redis(folder) as redis, Server(folder, redis_url=redis.url) as process:
        yield process


@pytest.fixture(params=["server", "redis_server"])
def http(request):
    """A shared server on each kind of store."""
    return request.getfixturevalue(request.param).http


@pytest.fixture
def bank():
    return f"bank-{uuid4().hex[:8]}"
