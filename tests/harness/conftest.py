import pytest

from support.tampered import Tampered


@pytest.fixture
def serve(tmp_path):
    started = []

    def start(hook=None, modifiers=()):
        started.append(Tampered(tmp_path, hook, modifiers))
        return started[-1]

    yield start
    for server in started:
        server.stop()
