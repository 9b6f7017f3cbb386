"""Small contexts and missing tool support, as each local server shows them."""

import json
from dataclasses import replace

import pytest

from kourai_tui.providers.base import Retry, Text, ToolResult, ToolSpec, Turn
from kourai_tui.providers.models import check
from tests.support.model_server import Reply

PRINTED = 'Looking. <tool_call>\n{"name": "read_file", "arguments": {"path": "a"}}\n</tool_call>'
MODEL = {"id": "test-model"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("routes", "setting"),
    [
        ({"/props": {"default_generation_settings": {"n_ctx": 4096}}}, "larger -c"),
        (
            {
                "/api/ps": {"models": [{"name": "test-model:latest", "context_length": 4096}]},
                "/api/show": {"model_info": {"llama.context_length": 131072}},
            },
            "OLLAMA_CONTEXT_LENGTH",
        ),
        (
            {"/api/v0/models": {"data": [MODEL | {"loaded_context_length": 4096}]}},
            "LM Studio",
        ),
        ({"/v1/models": {"data": [MODEL | {"max_model_len": 4096}]}}, "--max-model-len"),
    ],
)
async def test_a_prompt_too_large_for_the_real_context_is_never_sent(
    server, connect, routes, setting
):
    server.routes |= routes
    server.default("techne", "ok")
    talk = connect()
    assert await talk.provider.context_window() == 4096
    error = await talk.error("word" * 9000)
    assert error.fault == "overflow" and setting in str(error) and not server.requests
    await talk.ask("word" * 1000)
    assert server.requests[0].body["max_tokens"] < 3096


async def test_an_ollama_model_is_measured_once_it_is_loaded(server, connect):
    server.routes["/api/ps"] = {"models": []}
    talk = connect(name="ollama")
    assert await talk.provider.context_window() == 0
    loaded = {"name": "test-model", "context_length": 2048}
    server.routes["/api/generate"] = lambda: server.routes["/api/ps"]["models"].append(loaded)
    assert "2,048" in str(await talk.error("word" * 9000))
    loaded["context_length"] = 32768
    server.script("techne", "It fits after a restart.")
    assert (await talk.ask("word" * 9000)).stop == "end"


async def test_the_users_context_size_wins(server, connect):
    server.routes["/props"] = {"default_generation_settings": {"n_ctx": 4096}}
    talk = connect(context_window=1000)
    assert await talk.provider.context_window() == 1000
    assert "context_window" in str(await talk.error("word" * 2000))


@pytest.mark.slow
@pytest.mark.parametrize("odd", [[], "text", {"data": 3}, {"data": [None, {"id": 3}]}])
async def test_odd_answers_to_probes_mean_an_unknown_context(server, connect, odd):
    server.routes = dict.fromkeys(["/v1/models", "/props", "/api/ps", "/api/v0/models"], odd)
    assert await connect().provider.context_window() == 0


@pytest.mark.slow
async def test_a_server_that_refuses_tools_gets_them_as_text(server, talk):
    refusal = Reply("test-model does not support tools", status=400)
    invented = '\n<tool_response>x</tool_response><tool_call>{"name": "read_file"}</tool_call>'
    server.script("techne", refusal, Reply(chunks=list(PRINTED + invented)), "1 <")
    done = await talk.ask()
    (made,) = done.turn.calls
    assert (made.name, json.loads(made.arguments)) == ("read_file", {"path": "a"})
    assert (done.stop, done.turn.text, talk.joined(Text)) == ("tools", "Looking.", "Looking. ")
    await talk.ask("Go.", done.turn, Turn("user", results=(ToolResult(made.id, "contents"),)))
    last = server.requests[-1]
    assert not last.tools and not last.results
    assert "Read a file." in last.text and "<tool_response>\ncontents" in last.text
    assert talk.joined(Text) == "1 <"


def dropping_tools(request):
    said = PRINTED if "<tool_call>" in request.text else "I cannot."
    usage = {"prompt_tokens": len(str(request.messages)) // 4, "completion_tokens": 3}
    choice = {"delta": {"content": said}, "finish_reason": "stop"}
    return Reply(events=[{"choices": [choice], "usage": usage}])


async def test_a_server_that_drops_tools_silently_is_found_out(server, connect):
    server.default("*", dropping_tools)
    talk = connect()
    tool = ToolSpec("read_file", "Reads. " * 200, {"type": "object"})
    done = await talk.ask(tools=(tool,))
    assert done.stop == "tools" and "drops tools" in talk.of(Retry)[0].reason
    await talk.ask(tools=(replace(tool, description="Reads."),))
    assert not talk.of(Retry)


@pytest.mark.slow
@pytest.mark.parametrize(("reply", "tools"), [("Ready", True), (dropping_tools, False)])
async def test_check_says_whether_tools_reach_the_model(server, reply, tools):
    server.default("doctor", reply)
    found = await check("openai/test-model", base_url=server.url)
    assert (found.ok, found.tools, "in the prompt" in found.message) == (True, tools, not tools)
