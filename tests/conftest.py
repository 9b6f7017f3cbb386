"""Keeps every test away from the real home folder, keys and git settings, and shares fixtures."""

import compileall
import gc
import os
import re

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

# A worker holds both SDKs and every front end, which makes each full collection slow.
gc.set_threshold(20_000)

OUTSIDE = re.compile(
    r"KOURAI_|GIT_|XDG_|OTEL_|ANTHROPIC_|OPENAI_|OLLAMA_|AWS_|AZURE_|GOOGLE_|GCE_|CLOUD_ML_|CLOUDSDK_"
    r"|.*_API_KEY$|(?i:.*_proxy$)"
)
CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


@pytest.fixture(autouse=True)
def no_certificates(request, monkeypatch):
    """Loopback needs no bundle of certificates, and to load one triples the start of Node."""
    if not request.node.get_closest_marker("real"):
        for name in CERTIFICATES:
            monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if OUTSIDE.match(name) or name in ("VIRTUAL_ENV", "CONDA_PREFIX", "NO_COLOR"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("KOURAI_HOME", str(home / "kourai"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    # Neither cloud's library may look for credentials at a metadata address.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(home / "no-credentials.json"))
    return home


@pytest.fixture
def go_cache(tmp_path_factory, monkeypatch):
    """One cache for all the workers of a run, so that Go's library is compiled only once."""
    folder = tmp_path_factory.getbasetemp()
    folder = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "go-cache"
    folder.mkdir(exist_ok=True)
    monkeypatch.setenv("GOCACHE", str(folder))


@pytest.fixture
def mac_paths(home, monkeypatch):
    """A data folder with a space in its path, and a long temporary folder behind a link."""
    monkeypatch.setenv("KOURAI_HOME", str(home / "Library/Application Support/kourai"))
    folder = "folders/zz/zyxvpxvq6csfxvn_n0000000000000/T"
    (home / "private/var" / folder).mkdir(parents=True)
    (home / "var").symlink_to("private/var")
    monkeypatch.setenv("TMPDIR", f"{home}/var/{folder}/")
    monkeypatch.setattr("tempfile.tempdir", None)


@pytest.fixture
def quick_suite(monkeypatch):
    """Pin the proof's path for a quick suite, which is always run whole.

    A test that pins no path gets the real threshold, and must pass on both: on a busy machine
    even a tiny suite counts as slow.
    """
    monkeypatch.setattr("kourai_tui.proof.baseline.QUICK_SECONDS", 300)


@pytest.fixture
def slow_suite(monkeypatch):
    """Pin the proof's path for a slow suite: the baseline gives way, and related tests go first."""
    monkeypatch.setattr("kourai_tui.proof.baseline.QUICK_SECONDS", 0)


@pytest.fixture(params=["quick_suite", pytest.param("slow_suite", marks=pytest.mark.thorough)])
def each_path(request):
    """Run the test once on each of the proof's two paths. The value is that fixture's name."""
    request.getfixturevalue(request.param)
    return request.param


@pytest.fixture
def server():
    from tests.support.model_server import ModelServer

    with ModelServer() as server:
        yield server


@pytest.fixture
def shop(tmp_path):
    from tests.support.repos import make_shop

    return make_shop(tmp_path / "shop")


def pytest_sessionstart(session):
    """Compile the code that runs in the sandbox, as an install does. It cannot do so there."""
    boot = session.config.rootpath / "kourai_tui/sandbox/boot"
    if not hasattr(session.config, "workerinput"):
        compileall.compile_dir(boot, quiet=1)


def pytest_addoption(parser):
    parser.addoption(
        "--real", action="store_true", help="run the tests marked `real`, and no other"
    )
    parser.addoption("--thorough", action="store_true", help="also run those marked `thorough`")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if item.get_closest_marker("thorough") and not config.getoption("--thorough"):
            return False
        return bool(item.get_closest_marker("real")) == config.getoption("--real")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)
