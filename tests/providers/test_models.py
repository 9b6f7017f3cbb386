"""Which model an agent gets, from where, and what the user is told when there is none."""

import subprocess
import sys

import pytest

from kourai_tui.core.cast import CAST
from kourai_tui.core.errors import ConfigError
from kourai_tui.providers import catalog
from kourai_tui.providers.base import Done, ProviderError, Request, Text, ToolCall, Turn
from kourai_tui.providers.models import Models, built_in, check, list_models
from kourai_tui.providers.prices import ModelPricing
from kourai_tui.providers.scripted import ScriptedProvider
from kourai_tui.providers.wire import Tokens
from kourai_tui.state import keys
from kourai_tui.state.settings import ProviderSettings, Settings
from tests.support.model_server import ModelServer, Reply


async def reply(provider, agent="techne"):
    return [chunk async for chunk in provider.stream(Request(agent, "", (Turn("user", "Go."),)))]


async def test_with_no_key_there_is_a_hint_and_the_projects_env_file_is_not_read(
    tmp_path, monkeypatch
):
    (tmp_path / ".env").write_text("ANTHROPIC_API_KEY=from-the-project\n")
    monkeypatch.chdir(tmp_path)
    models = Models(Settings())
    await models.warm()
    assert (models.name("techne"), models.key_source) == ("", "")
    assert "ANTHROPIC_API_KEY" in models.hint and "\n" not in models.hint
    with pytest.raises(ProviderError) as caught:
        models.provider("techne")
    assert caught.value.fault == "no_key"


def test_an_agents_model_beats_the_main_one_which_beats_the_tier(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    by_tier = Models(Settings())
    usual = by_tier.provider("techne").model
    assert usual.startswith("openai/")
    assert by_tier.key_source == "$OPENAI_API_KEY"
    keys.store("anthropic", "stored")
    assert Models(Settings()).name("techne").startswith("anthropic/")
    assert Models(Settings(model="openai")).name("techne") == by_tier.name("techne") == usual
    models = Models(Settings(model="ollama/a:7b", models={"metis": "openrouter/x/y"}))
    assert (models.name("techne"), models.name("metis")) == ("ollama/a:7b", "openrouter/x/y")
    assert models.provider("techne") is models.provider("mneme")
    with pytest.raises(ProviderError, match="OPENROUTER_API_KEY"):
        models.provider("metis")


@pytest.mark.parametrize("service", [s for s in built_in() if s.ranks], ids=lambda s: s.name)
def test_tiers_are_priced_and_give_metis_the_most_and_companions_the_least(service):
    def price(tier, agent):
        pricing = ModelPricing(service, catalog.tier_model(service, tier, agent), {})
        pricing.load()
        assert pricing.window > 100_000
        return pricing.cost(Tokens(1000, 1000))

    cheap, standard, smart = (
        {agent: price(tier, agent) for agent in CAST} for tier in ("cheap", "standard", "smart")
    )
    assert all(0 < cheap[agent] <= standard[agent] <= smart[agent] for agent in CAST)
    assert smart["metis"] == max(smart.values()) > standard["metis"]
    assert {smart[a] for a in ("puck", "cupid", "aidos", "aletheia")} == {min(cheap.values())}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (Settings(model="antropic/x"), "Did you mean 'anthropic'"),
        (Settings(model="qwen3"), "provider/id"),
        (Settings(model="ollama"), "ollama/ID"),
        (Settings(model="openai/x", base_url="127.0.0.1:80"), "http://"),
        (Settings(model="openai/x", base_url="http://127.0.0.1:port"), "http://"),
        (Settings(model="own/x", providers={"own": ProviderSettings()}), "providers.own.base_url"),
        (Settings(base_url="http://127.0.0.1:80"), "no model"),
    ],
)
def test_a_wrong_setting_names_the_way_out(settings, words):
    assert words in Models(settings).hint
    with pytest.raises(ConfigError):
        Models(settings).provider("techne")


@pytest.mark.parametrize(
    ("name", "given", "used", "spoken"),
    [
        ("openai", "", "https://api.openai.com/v1", "responses"),
        ("openai", "https://api.openai.com/v1/", "https://api.openai.com/v1", "responses"),
        ("openai", "http://127.0.0.1:9", "http://127.0.0.1:9/v1", "chat"),
        ("openai", "http://127.0.0.1:9/a/chat/completions", "http://127.0.0.1:9/a", "chat"),
        ("anthropic", "http://127.0.0.1:9/v1/", "http://127.0.0.1:9", "anthropic"),
        ("ollama", "", "http://127.0.0.1:7/v1", "chat"),
    ],
)
def test_an_address_is_understood_as_people_write_it(monkeypatch, name, given, used, spoken):
    monkeypatch.setenv("OLLAMA_HOST", "0.0.0.0:7")
    service = catalog.find(name, Settings(), given)
    assert (service.base_url, service.protocol) == (used, spoken)


@pytest.mark.slow
async def test_the_main_address_is_not_applied_to_another_provider(server, monkeypatch):
    monkeypatch.setenv("OWN_PASS", "own-key")
    with ModelServer() as other:
        own = {"own": ProviderSettings(other.url, "OWN_PASS", "responses")}
        models = Models(
            Settings("openai/a", base_url=server.url, models={"metis": "own/b"}, providers=own)
        )
        server.script("techne", "main")
        other.script("metis", "own")
        await models.warm()
        assert (await reply(models.provider("techne")))[-1].turn.text == "main"
        assert (await reply(models.provider("metis"), "metis"))[-1].turn.text == "own"
        await models.close()
    assert other.requests[0].headers["authorization"] == "Bearer own-key"
    assert "own-key" not in str(server.requests[0].headers)
    assert keys.is_secret_name("OWN_PASS")


@pytest.mark.slow
def test_an_sdk_is_imported_only_when_warmed_and_never_on_the_event_loop(server):
    program = f"""
import asyncio, sys, threading
heavy, threads = ("openai", "anthropic", "httpx2", "genai_prices", "pydantic", "keyring"), {{}}
class Watch:
    def find_spec(self, name, *_):
        if name in heavy:
            threads[name] = threading.current_thread()
sys.meta_path.insert(0, Watch())
from kourai_tui.providers.models import Models, Settings
models = Models(Settings(model="openai/m", base_url={server.url!r}))
assert not models.hint and models.provider("techne") and not threads
asyncio.run(models.warm())
assert "openai" in threads and not {{"anthropic", "keyring"}} & set(threads), threads
assert threading.main_thread() not in threads.values(), threads
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["anthropic", "openai", "ollama"])
async def test_a_providers_models_are_listed(provider):
    with ModelServer(models=["b", "text-embedding-3", "a"]) as server:
        assert await list_models(provider, key="k", base_url=server.url) == ["a", "b"]
        server.routes["/v1/models"] = Reply("No", status=401)
        with pytest.raises(ProviderError, match="did not accept the key"):
            await list_models(provider, key="k", base_url=server.url)


async def test_a_failed_check_explains_itself_without_the_pasted_key(server):
    server.default("doctor", Reply("pasted-by-the-user is wrong", status=401))
    found = await check("anthropic", key="pasted-by-the-user", base_url=server.url)
    assert not found.ok and "key" in found.message and "pasted-by" not in found.message


async def test_a_script_plays_word_by_word_for_free_and_then_ends():
    turn = Turn("assistant", "Two words", (ToolCall("a", "read_file", "{}"),))
    provider = ScriptedProvider({"techne": [turn]})
    *words, done = await reply(provider)
    assert words == [Text("Two "), Text("words")]
    assert isinstance(done, Done) and (done.turn, done.stop, done.usage.cost) == (turn, "tools", 0)
    with pytest.raises(ProviderError, match="Techne"):
        await reply(provider)
