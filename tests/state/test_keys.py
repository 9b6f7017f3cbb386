"""Where keys are found and kept, and that they stay out of text."""

import stat

import keyring
import keyring.backends.fail
import keyring.backends.null
import pytest

from kourai_tui.core.errors import ConfigError
from kourai_tui.state import keys
from kourai_tui.state.files import StorageError

SECRET = "a-secret-of-no-known-shape"


class MemoryKeyring(keyring.backend.KeyringBackend):
    priority = 0

    def __init__(self):
        self.held = {}

    def get_password(self, service, username):
        return self.held.get((service, username))

    def set_password(self, service, username, password):
        self.held[service, username] = password

    def delete_password(self, service, username):
        del self.held[service, username]


@pytest.fixture(autouse=True)
def ring():
    keyring.set_keyring(memory := MemoryKeyring())
    yield memory
    keyring.set_keyring(keyring.backends.fail.Keyring())


def test_a_key_goes_to_the_keyring_and_not_to_disk(ring):
    assert keys.store("acme", f' "{SECRET}"\n') == keys.KEYRING
    assert keys.find("acme") == keys.Key(SECRET, keys.KEYRING)
    assert SECRET not in keys.key_file().read_text() + repr(keys.find("acme"))
    assert keys.forget("acme") and not ring.held
    assert keys.find("acme") is None and not keys.forget("acme")


@pytest.mark.parametrize("backend", [keyring.backends.fail, keyring.backends.null])
def test_without_a_keyring_it_goes_to_a_private_file(backend):
    keyring.set_keyring(backend.Keyring())
    keys.store("other", "another")
    assert keys.store("acme", SECRET) == str(keys.key_file())
    assert stat.S_IMODE(keys.key_file().stat().st_mode) == 0o600
    assert (keys.find("acme").value, keys.find("other").value) == (SECRET, "another")


def test_the_environment_wins_unless_it_is_blank(monkeypatch):
    keys.store("acme", SECRET)
    monkeypatch.setenv("ACME_API_KEY", "from-env\n")
    assert keys.find("acme", "ACME_API_KEY") == keys.Key("from-env", "$ACME_API_KEY")
    monkeypatch.setenv("ACME_API_KEY", " ")
    assert keys.source("acme", "ACME_API_KEY") == keys.KEYRING


def test_a_locked_keyring_is_named():
    keys.store("acme", SECRET)
    keyring.set_keyring(keyring.backends.fail.Keyring())
    assert keys.source("acme") == keys.KEYRING
    with pytest.raises(StorageError, match="Unlock"):
        keys.find("acme")


@pytest.mark.parametrize("pasted", ["", "two words", "line\nbreak", "sk-…"])
def test_a_mangled_paste_is_refused(pasted):
    with pytest.raises(ConfigError, match="Copy it again"):
        keys.store("acme", pasted)


@pytest.mark.parametrize("text", ["{", '{"version": 1, "keys": {"acme": 3}}'])
def test_a_damaged_file_is_reported_and_kept(text):
    keys.key_file().parent.mkdir(parents=True)
    keys.key_file().write_text(text)
    with pytest.raises(StorageError, match="damaged"):
        keys.store("acme", SECRET)
    assert keys.key_file().read_text() == text
    assert keys.mask("words") == "words"


def test_known_keys_and_common_shapes_are_masked(monkeypatch):
    keys.store("acme", SECRET)
    monkeypatch.setenv("DEPLOY_TOKEN", "held-in-the-environment")
    starts = "sk-ant- xai- csk- tvly- glpat- xoxb- xoxs- ghp_ ghr_ github_pat_ hf_ AIza gsk_"
    shaped = [start + "Ab1" * 10 for start in starts.split()]
    shaped += [start + "A1" * 8 for start in ("AKIA", "ASIA")]
    for secret in (SECRET, "held-in-the-environment", *shaped):
        assert keys.mask(f"key={secret}.") == "key=[hidden]."
    assert keys.mask("Bearer " + "a1." * 10) == "Bearer [hidden]"
    assert keys.mask("http://me:hunter2@proxy:3128") == "http://me:[hidden]@proxy:3128"


def test_ordinary_text_is_left_alone(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ollama")
    text = "ollama task-runner-2-for-the-long-jobs sk-learn hf_hub_download_with_progress a:1/b@c"
    assert keys.mask(text) == text


def test_secret_names_are_told_from_ordinary_ones():
    secret = ["OPENAI_API_KEY", "GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "db_password"]
    ordinary = ["PATH", "PWD", "TOKENIZERS_PARALLELISM", "MONKEY", "PYTHON_KEYRING_BACKEND"]
    assert [name for name in secret + ordinary if keys.is_secret_name(name)] == secret
