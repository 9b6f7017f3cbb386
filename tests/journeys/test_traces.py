import json

import pytest

from kourai_tui import tracing
from tests.support.model_server import call
from tests.support.orders import kourai
from tests.support.serving import attributes, collecting, free_port

pytestmark = pytest.mark.slow

ORDER = ("-p", "@techne what does the readme say?")


def test_without_the_variables_nothing_of_opentelemetry_or_a2a_is_imported(shop, server):
    server.script("techne", call("read_file", path="README.md"), "Little.")
    done = kourai(shop, *ORDER, env={**server.env(), "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "kourai_tui.tracing" in imported and "Little." in done.stdout
    assert not {"opentelemetry", "a2a", "acp", "uvicorn"} & imported


def test_prompts_are_traced_when_asked_for_and_keys_never(shop, server):
    key = "a-secret-key-0123456789"
    server.script("techne", call("read_file", path="gone.md"), f"Your key is {key}.")
    with collecting() as (traced, spans):
        kourai(
            shop, *ORDER, env=server.env() | traced | {tracing.CONTENT: "true", "A_API_KEY": key}
        )
    found = {span.name: attributes(span) for _, span in spans}
    chat = found["chat test-model"]
    assert (chat["gen_ai.provider.name"], chat["gen_ai.agent.name"]) == ("openai", "techne")
    assert "the readme say" in json.loads(chat["gen_ai.input.messages"])[0]["parts"][0]["content"]
    assert "Your key is [hidden]." in chat["gen_ai.output.messages"] and key not in str(spans)
    assert found["execute_tool read_file"]["error.type"] == "tool_error"


def test_traces_that_cannot_be_sent_do_not_stop_an_order(shop):
    order = ("-p", "@aidos This text is plain.", "--json")
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    for more, warns in (
        ({"OTEL_EXPORTER_OTLP_TIMEOUT": "1"}, False),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, True),
    ):
        done = kourai(shop, *order, env=env | more)
        assert (done.returncode, done.result["status"], done.stderr) == (0, "done", "")
        assert ("exports http/protobuf, not grpc" in done.stdout) == warns
