import ssl
import stat
import subprocess
import sys
import urllib.request
from types import SimpleNamespace

import pytest

from alticheck.targets.base import ConnectFailed, StandIn
from alticheck.targets.oauth import saved_sign_in, sign_in
from support.sdk_server import ConsentingProvider, serving

WORKER = """
import pathlib, sys
from alticheck.targets.oauth import saved_sign_in
url, store, ca_file, rejected = sys.argv[1:]
print(saved_sign_in(url, store=pathlib.Path(store), ca_file=ca_file).refresh(rejected))
"""


@pytest.fixture
def cloud(cleanup, private_ca, tmp_path):
    provider = ConsentingProvider()
    url = cleanup.enter_context(serving(provider, private_ca.certificate))
    where = {"store": tmp_path / "store", "ca_file": private_ca.file}

    def browse(page):
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=private_ca.file))
        urllib.request.build_opener(urllib.request.ProxyHandler({}), tls).open(page).close()

    return SimpleNamespace(
        url=url,
        provider=provider,
        sign_in=lambda: sign_in(url, open_browser=browse, **where),
        saved=lambda **options: saved_sign_in(url, **where, **options),
        **where,
    )


def test_a_sign_in_is_saved_privately_and_refreshed_when_it_expires(cloud, target):
    assert cloud.saved() is None
    cloud.sign_in()
    tokens = []
    channel = target(cloud.url, ca_file=cloud.ca_file).connect(cloud.saved(on_token=tokens.append))
    cloud.provider.access.clear()

    assert channel.request("tools/list", {}).response["result"]["tools"]
    assert (cloud.provider.refreshes, len(set(tokens))) == (1, 2)
    assert {stat.S_IMODE(path.stat().st_mode) for path in cloud.store.rglob("*") if path.is_file()} == {0o600}
    assert saved_sign_in(f"{cloud.url}/other", store=cloud.store) is None


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25"])
@pytest.mark.parametrize("token", [None, "made-up"])
def test_a_stand_in_gets_401_and_refreshes_no_sign_in(cloud, target, revision, token):
    cloud.sign_in()
    channel = target(cloud.url, ca_file=cloud.ca_file).connect(cloud.saved(), revision)

    with channel.presenting(StandIn(token)):
        refused = [channel.repeat_handshake(), channel.request("tools/list", {}), channel.send_bodiless("DELETE")]

    assert [each.status for each in refused] == [401] * 3
    assert channel.request("tools/list", {}).response["result"]["tools"]
    assert cloud.provider.refreshes == 0


def test_workers_share_one_refresh(cloud):
    cloud.sign_in()
    command = [sys.executable, "-c", WORKER, cloud.url, cloud.store, cloud.ca_file, cloud.saved().current()]
    cloud.provider.access.clear()

    workers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]

    assert {worker.communicate()[0].strip() for worker in workers} == set(cloud.provider.access)
    assert cloud.provider.refreshes == 1


def test_a_revoked_sign_in_says_to_sign_in_again(cloud, target):
    cloud.sign_in()
    cloud.provider.access.clear()
    cloud.provider.refresh.clear()

    for _ in range(2):
        with pytest.raises(ConnectFailed, match="sign in again"):
            target(cloud.url, ca_file=cloud.ca_file).connect(cloud.saved())


def test_a_failed_sign_in_names_its_cause_and_saves_nothing(cloud):
    cloud.provider.consents = False

    with pytest.raises(ConnectFailed, match="access_denied"):
        cloud.sign_in()
    with pytest.raises(ConnectFailed, match="certificate"):
        sign_in(cloud.url, store=cloud.store, open_browser=pytest.fail)
    assert cloud.saved() is None


def test_a_newer_format_is_named(cloud):
    cloud.sign_in()
    next(cloud.store.rglob("sign-in.json")).write_text('{"format": 2}')

    with pytest.raises(ConnectFailed, match="newer alticheck"):
        cloud.saved()
