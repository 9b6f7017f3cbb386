"""A real `kourai serve` on loopback, the official A2A client, and a receiver for traces."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from kourai_tui.core import extras
from kourai_tui.core.cast import CAST
from tests.support.repos import make_venv

TOKEN = "a-token-for-tests-0123456789"


def free_port(count=1):
    """The first of `count` ports in a row that were all just bound, and are closed again."""
    while True:
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError, OverflowError):
            first = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for port in range(first + 1, first + count):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


@dataclass
class Served:
    process: subprocess.Popen
    port: int
    home: Path

    def url(self, agent):
        return f"http://127.0.0.1:{self.port + list(CAST).index(agent)}"


@contextlib.contextmanager
def serving(folder, *args, cwd=None, env=None, config=""):
    """A server whose home and data folders lie in `folder`, and that inherits no setting."""
    home = folder / "kourai"
    home.mkdir(parents=True, exist_ok=True)
    make_venv(folder / "lean")  # in Kourai's own, each test run would load a dozen plugins
    python = folder / "lean/.venv/bin/python"
    (home / "config.toml").write_text(f'retries = 0\npython = "{python}"\n{config}')
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "KOURAI_HOME": str(home)}
    variables |= {"KOURAI_TOKEN": TOKEN, **(env or {})}
    for _ in range(5):  # another test may take a port first
        port = free_port(len(CAST))
        command = [sys.executable, "-P", "-m", "kourai_tui", "serve", *args, "--port", str(port)]
        with (
            (folder / "stderr").open("w") as errors,
            subprocess.Popen(
                command, cwd=cwd or folder, env=variables, stdout=subprocess.PIPE, stderr=errors
            ) as process,
        ):
            try:
                if any(b"Ctrl+C" in line for line in process.stdout):
                    yield Served(process, port, home)
                    break
            finally:
                process.terminate()
                try:
                    process.wait(15)
                finally:
                    process.kill()
    else:
        raise AssertionError((folder / "stderr").read_text())
    assert "Traceback" not in (folder / "stderr").read_text(), (folder / "stderr").read_text()


@contextlib.asynccontextmanager
async def client(url, token=TOKEN, streaming=True):
    extras.require("a2a")
    import httpx2
    from a2a.client import ClientConfig, create_client

    headers = {"Authorization": f"Bearer {token}"}
    async with httpx2.AsyncClient(headers=headers, timeout=150, trust_env=False) as http:
        yield await create_client(url, ClientConfig(streaming, httpx_client=http))


def message(text, task=""):
    from a2a.types import a2a_pb2 as a2a

    parts = [a2a.Part(text=text)]
    said = a2a.Message(message_id=uuid.uuid4().hex, role=a2a.ROLE_USER, task_id=task, parts=parts)
    return a2a.SendMessageRequest(message=said)


async def send(agent, text, task=""):
    """The task as the server has it once the stream is over, and the updates on the way."""
    from a2a.types import a2a_pb2 as a2a

    updates = [update async for update in agent.send_message(message(text, task))]
    return await agent.get_task(a2a.GetTaskRequest(id=task or updates[0].task.id)), updates


def artifact(task, name):
    return next(found.parts for found in task.artifacts if found.name == name)


@contextlib.contextmanager
def collecting():
    """An OTLP receiver. Gives its variables, and a list that fills with (service, span)."""
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

    spans = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for batch in trace_service_pb2.ExportTraceServiceRequest.FromString(
                body
            ).resource_spans:
                service = attributes(batch.resource)["service.name"]
                spans.extend((service, s) for scope in batch.scope_spans for s in scope.spans)
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{http.server_port}"}, spans
        finally:
            http.shutdown()


def attributes(thing):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in thing.attributes}
