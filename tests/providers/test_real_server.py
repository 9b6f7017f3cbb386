"""A real llama.cpp server and a very small model, through all three protocols.

The model is too small to do work, so only the protocol is checked.
"""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

from kourai_tui.providers.base import Text, ToolCall, ToolResult, ToolSpec, Turn
from kourai_tui.providers.models import check, list_models

LAUNCHER = Path(__file__).parents[3] / "shared" / "tools" / "local-model"
# Read at import, before each test is given a home folder of its own.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")

pytestmark = pytest.mark.skipif(
    not (LAUNCHER.exists() and any(CACHE.glob("kourai-local-model/*.gguf"))),
    reason="needs a prepared local model",
)


def healthy(port):
    with (
        contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as client,
        contextlib.suppress(OSError),
    ):
        client.request("GET", "/health")
        return client.getresponse().status == 200
    return False


@contextlib.contextmanager
def llama(template=""):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen(
        [LAUNCHER, str(port), "-c", "1024", "-t", "1", "--temp", "0"],
        env={**os.environ, "XDG_CACHE_HOME": str(CACHE), "LOCAL_MODEL_TEMPLATE": template},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        deadline = time.monotonic() + 90
        while not healthy(port):
            assert process.poll() is None and time.monotonic() < deadline, "it did not start"
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def url():
    with llama() as running:
        yield running


async def test_a_conversation_with_tools_streams_and_hits_the_cache(connect, protocol, url):
    talk = connect(protocol, "smollm2", url)
    assert await talk.provider.context_window() == 1024
    first = await talk.ask("Say hello.", max_tokens=16)
    assert first.turn.text.strip() == talk.joined(Text).strip()
    assert first.turn.text or first.turn.calls
    assert first.usage.output_tokens > 0 and first.usage.cost == 0
    broken = Turn("assistant", calls=(ToolCall("c1", "read_file", '{"path": "a'),))
    result = Turn("user", results=(ToolResult("c1", "Not JSON.", is_error=True),))
    second = await talk.ask("Say hello.", first.turn, "Read a.", broken, result, max_tokens=16)
    assert second.usage.input_tokens > first.usage.input_tokens
    assert second.usage.cached_tokens > first.usage.input_tokens // 2
    assert not talk.waits


async def test_a_tool_call_comes_through(connect, protocol, url):
    schema = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
    turns = []
    # Three examples make even this model follow the pattern.
    for name in "abc":
        example = ToolCall(name, "read_file", json.dumps({"path": f"{name}.py"}))
        result = Turn("user", results=(ToolResult(name, "ok"),))
        turns += [f"Read {name}.py", Turn("assistant", calls=(example,)), result]
    done = await connect(protocol, "smollm2", url).ask(
        *turns, "Read d.py", tools=(ToolSpec("read_file", "Read a file", schema),), max_tokens=60
    )
    assert done.stop == "tools" and "path" in json.loads(done.turn.calls[0].arguments)


async def test_the_servers_own_overflow_is_recognised(connect, protocol, url):
    # Digits are a token each, so this passes the estimate and fails on the server.
    error = await connect(protocol, "smollm2", url).error("1234567890" * 150)
    assert error.fault == "overflow" and "larger -c" in str(error) and "It said" in str(error)


async def test_a_template_with_tools_passes_the_check(url):
    assert await list_models("llamacpp", base_url=url) == ["smollm2"]
    found = await check("llamacpp/smollm2", base_url=url)
    assert (found.ok, found.tools, found.context_window) == (True, True, 1024)


async def test_a_template_without_tools_is_detected_and_worked_around(connect):
    with llama("stock") as url:
        found = await check("llamacpp/smollm2", base_url=url)
        talk = connect("chat", "smollm2", url)
        bare = await talk.ask(tools=(), max_tokens=2)
        armed = await talk.ask(max_tokens=2)
    assert (found.ok, found.tools) == (True, False)
    assert armed.usage.input_tokens > bare.usage.input_tokens + 50
