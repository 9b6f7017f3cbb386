"""What happens when a provider is slow, broken, misaddressed or says no."""

import asyncio
import contextlib
import email.utils
import shutil
import ssl
import subprocess
import time
from urllib.parse import urlsplit

import pytest

from kourai_tui.core.errors import ConfigError
from kourai_tui.providers import faults
from kourai_tui.providers.base import Request, Retry, Text, Turn
from kourai_tui.providers.models import Models
from kourai_tui.state.settings import Price, Settings
from tests.support.model_server import ModelServer, Reply

pytestmark = pytest.mark.slow

KEY = "plain-secret-without-a-shape"


async def test_a_rate_limit_waits_as_long_as_the_server_asks(server, talk):
    limited = Reply("Slow down", status=429, headers={"Retry-After": "7"})
    server.script("techne", limited, Reply(status=529), "ok")
    assert (await talk.ask()).turn.text == "ok"
    assert [(each.seconds, each.attempt) for each in talk.of(Retry)] == [(7, 2), (2, 3)]
    assert talk.waits == [7, 2]
    assert "rate" in talk.of(Retry)[0].reason and "overloaded" in talk.of(Retry)[1].reason


async def test_retries_back_off_and_run_out(server, talk):
    server.default("techne", Reply(status=502, body="<html>Bad gateway</html>"))
    error = await talk.error()
    assert (error.fault, talk.waits, len(server.requests)) == ("unreachable", [1, 2, 4, 8, 16], 6)
    assert "502" in str(error) and "<html>" not in str(error)


@pytest.mark.parametrize(
    ("reply", "fault", "words"),
    [
        (Reply(f"Bad key {KEY}", status=401), "auth", "_API_KEY"),
        (Reply("Over", status=429, code="insufficient_quota"), "quota", "spent"),
        (Reply("Your credit balance is too low", status=400), "quota", "spent"),
        (Reply("prompt is too long: 9 > 8", status=400), "overflow", "context"),
        (Reply("model x \x1b[2Jnot found", status=404), "rejected", "model x not found"),
        (Reply(body="<!doctype html>Sign in"), "unreachable", "web page"),
        (Reply(body='{"error": {"code": 402, "message": "Pay"}}'), "quota", "Pay"),
        (Reply(status=429, headers={"Retry-After": "7200"}), "unreachable", "120 minutes"),
        (Reply(status=307, headers={"Location": "/elsewhere"}), "unreachable", "/elsewhere"),
    ],
)
async def test_a_lasting_fault_stops_at_once_and_is_named(
    server, talk, monkeypatch, reply, fault, words
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.default("techne", reply)
    error = await talk.error()
    assert (error.fault, len(server.requests)) == (fault, 1)
    assert words in str(error) and KEY not in str(error)
    assert KEY in str(server.requests[0].headers)


@pytest.mark.parametrize("fault", ["close", "drop", "stall", "error"])
async def test_a_broken_stream_is_retried_and_paid_for(server, connect, protocol, fault):
    stall_timeout = 0.5 if fault == "stall" else 0
    talk = connect(protocol, stall_timeout=stall_timeout, prices={"test-model": Price(1, 1)})
    server.script("techne", Reply("Half of it", fault=fault), "Whole")
    done = await talk.ask()
    assert done.turn.text == "Whole"
    assert isinstance(talk.chunks[-3], Retry) and talk.chunks[0] == Text("Half")
    assert done.usage.input_tokens > server.requests[1].tokens


async def test_a_kept_connection_that_was_closed_is_replaced_without_a_wait(server, talk):
    closed = Reply(fault="hang-up")
    server.script("techne", "First", closed, "Second", closed, closed, "Third")
    await talk.ask()
    assert ((await talk.ask()).turn.text, talk.waits) == ("Second", [])
    assert ((await talk.ask()).turn.text, talk.waits) == ("Third", [1])


async def test_a_stream_that_never_ends_properly_is_reported_with_its_cost(server, talk):
    server.default("techne", Reply("Half of it", fault="close"))
    paid = []
    assert "before it was complete" in str(await talk.error(charge=paid.append))
    assert [usage.output_tokens > 0 for usage in paid] == [True] * 6


async def test_a_slow_stream_that_keeps_delivering_is_left_alone(server, connect):
    talk = connect(stall_timeout=2)
    server.script("techne", Reply("word " * 20, chunk_delay=0.15))
    await talk.ask()
    assert not talk.waits


@pytest.mark.parametrize(
    "reply",
    [
        Reply(events=[b'event: message_start\ndata: {"type": "messa\n\n']),
        Reply(events=[b"event: message_start\ndata: [1]\n\n"]),
        Reply(body='{"choices": ['),
    ],
)
async def test_broken_json_is_reported(server, talk, reply):
    server.default("techne", reply)
    assert "cannot be read" in str(await talk.error())


@pytest.mark.parametrize(
    ("protocol", "complaint", "option"),
    [
        ("anthropic", "adaptive thinking is not supported on this model", "thinking"),
        ("anthropic", "This model does not support the effort parameter.", "output_config"),
        ("responses", "Unsupported parameter: 'reasoning.effort'", "reasoning"),
        ("chat", "Extra inputs are not permitted: stream_options", "stream_options"),
        ("chat", "Unsupported parameter: 'max_tokens'", "max_tokens"),
    ],
)
async def test_an_option_that_the_model_lacks_is_left_out_from_then_on(
    server, talk, protocol, complaint, option
):
    server.default("techne", lambda r: Reply(complaint, status=400) if option in r.body else "ok")
    await talk.ask()
    await talk.ask()
    assert [option in request.body for request in server.requests] == [True, False, False]


async def test_an_option_comes_back_if_it_was_not_the_lasting_trouble(server, connect):
    talk = connect()
    echo = Reply("Bad input: {'stream_options': 1}", status=422)
    tight = Reply("max_tokens is too large for the context length", status=400)
    server.script("techne", echo, echo, tight, "ok", "ok")
    assert (await talk.error()).fault == "rejected"
    await talk.ask()
    await talk.ask()
    assert "max_tokens" not in server.requests[-2].body
    assert {"stream_options", "max_tokens"} <= set(server.requests[-1].body)


async def test_a_countdown_can_be_cancelled(server):
    server.default("techne", Reply(status=429, headers={"Retry-After": "200"}))
    models = Models(Settings(model="openai/m", base_url=server.url))
    stream = models.provider("techne").stream(Request("techne", "", (Turn("user", "Go."),)))
    assert (await anext(stream)).seconds == 200
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(stream), 0.05)
    assert len(server.requests) == 1
    await models.close()


def test_a_wait_may_be_a_date_or_nonsense():
    date = email.utils.formatdate(time.time() + 3600, usegmt=True)
    assert 3000 < faults.retry_after({"retry-after": date}) <= 3600
    assert faults.retry_after({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert {faults.retry_after({"retry-after": v}) for v in ("nan", "-1", "soon", "")} == {None}


async def test_a_stopped_local_server_is_named(connect, protocol):
    with ModelServer() as stopped:
        talk = connect(protocol, url=stopped.url)
    assert "Start the server" in str(await talk.error())


async def test_a_proxy_is_used_except_for_loopback(server, connect, protocol, monkeypatch):
    with ModelServer() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        proxy.default("techne", "proxied")
        server.default("techne", "direct")
        assert (await connect(protocol).ask()).turn.text == "direct"
        # The name is only ever read by the proxy above, which answers for it.
        remote = await connect(protocol, url="http://models.invalid").ask()
    assert (remote.turn.text, remote.usage.cost) == ("proxied", None)


@pytest.fixture
def secure(tmp_path):
    """A server under a private authority, whose certificate is `secure.cert`."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    cert = tmp_path / "cert.pem"
    key = tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = "subjectAltName=IP:127.0.0.1,DNS:models.invalid"
    where = ["-addext", names, "-out", cert, "-keyout", key]
    subprocess.run([*make.split(), *where], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    with ModelServer(tls=context) as server:
        server.cert = str(cert)
        server.default("techne", "ok")
        yield server


async def test_a_private_authority_is_named_and_then_honoured(
    connect, protocol, secure, monkeypatch
):
    talk = connect(protocol, url=secure.url)
    message = str(await talk.error())
    assert "certificate" in message and "SSL_CERT_FILE" in message and not talk.waits
    monkeypatch.setenv("SSL_CERT_FILE", secure.cert)
    assert (await connect(protocol, url=secure.url).ask()).turn.text == "ok"


async def test_https_is_tunnelled_through_a_proxy_and_its_certificate_still_checked(
    connect, protocol, secure, monkeypatch
):
    asked = []

    async def carry(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                writer.write(data)

    async def tunnel(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        back, forth = await asyncio.open_connection("127.0.0.1", urlsplit(secure.url).port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(carry(reader, forth), carry(back, writer))

    with contextlib.closing(await asyncio.start_server(tunnel, "127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        # The name is only ever read by the proxy above, which answers for it.
        talk = connect(protocol, url="https://models.invalid")
        assert "SSL_CERT_FILE" in str(await talk.error()) and not secure.requests
        monkeypatch.setenv("SSL_CERT_FILE", secure.cert)
        assert (await connect(protocol, url="https://models.invalid").ask()).turn.text == "ok"
    assert {request.split(b" HTTP")[0] for request in asked} == {b"CONNECT models.invalid:443"}


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "OPENAI_API_KEY"])
async def test_a_bad_variable_is_named(connect, monkeypatch, name):
    monkeypatch.setenv(name, "no such\nthing")
    with pytest.raises(ConfigError, match=name):
        await connect().ask()


async def test_one_providers_credentials_never_reach_another(server, connect, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Team: {KEY}\nAuthorization: Bearer {KEY}")
    server.script("techne", "ok")
    await connect(name="ollama").ask()
    assert KEY not in str(server.requests[0].headers)
