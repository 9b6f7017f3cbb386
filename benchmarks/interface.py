"""Measures the interface in a pseudo-terminal, beside a bare Textual app in the same run.

Run it from the top of the checkout, on Linux: python -m benchmarks.interface [PART...]
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from kourai_tui import events
from kourai_tui.state import paths, sessions
from tests.support.model_server import ModelServer, Reply
from tests.support.repos import make_repo
from tests.support.terminal import KOURAI, Terminal

RUNS = 51
FOCUS = (*KOURAI, "--focus")
BARE = """
from textual.app import App
from textual.widgets import Input
class Bare(App):
    def compose(self):
        yield Input(placeholder="  commands")
Bare().run()
"""
BARE_STREAM = """
import os, openai
from textual.app import App
from textual.containers import VerticalScroll
from textual.widgets import Input, Markdown
class Bare(App):
    AUTO_FOCUS = "Input"
    def compose(self):
        yield VerticalScroll(Markdown())
        yield Input(placeholder="  commands")
    def on_input_submitted(self):
        self.run_worker(self.stream())
    async def stream(self):
        self.query_one(VerticalScroll).anchor()
        stream = Markdown.get_stream(self.query_one(Markdown))
        asked = [{"role": "user", "content": "Hello"}]
        async for chunk in await chat.create(model="test-model", messages=asked, stream=True):
            if chunk.choices:
                await stream.write(chunk.choices[0].delta.content or "")
        await stream.stop()
chat = openai.AsyncOpenAI(base_url=os.environ["KOURAI_BASE_URL"], api_key="none").chat.completions
Bare().run()
"""
SECTION = (
    "## A heading\n\nSome **bold** words and `code` in a paragraph that goes on for a while, long "
    "enough to wrap at the edge of the screen.\n\n- one item\n- another item\n\n"
    "```python\ndef add(a, b):\n    return a + b\n```\n\n"
)
# Letters that nothing else on the screen uses, so that each echo is known by its bytes.
KEYS = [chr(code) for code in range(0x430, 0x450)]
FOCUS_IN = "\x1b[I"
FOCUS_OUT = "\x1b[O"


def python(source):
    return sys.executable, "-c", source


def echo(terminal, key):
    """Seconds until a key shows."""
    since = len(terminal.output)
    begun = time.perf_counter()
    terminal.type(key)
    terminal.see(key, since)
    return time.perf_counter() - begun


def rest(terminal, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        terminal.read(0.005)


def type_until(terminal, word):
    """The echoes of keys typed 20 ms apart, until a word shows."""
    echoes = []
    while word.encode() not in terminal.output:
        echoes.append(echo(terminal, chr(0x4E00 + len(echoes))))
        rest(terminal, 0.02)
    return echoes


def megabytes(terminal):
    pages = int(Path(f"/proc/{terminal.process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_ticks():
    """The machine's CPU time by use. The last is what the host of a virtual machine took."""
    return [int(ticks) for ticks in Path("/proc/stat").read_text().split()[1:9]]


def start_up(repo, program):
    begun = time.perf_counter()
    with Terminal(repo, program=program) as terminal:
        terminal.see("commands")
        echo(terminal, KEYS[0])
        return time.perf_counter() - begun, megabytes(terminal)


def resumed(repo, entries):
    """Seconds until the last entry shows; the median key echo, plain and on regaining focus."""
    log = sessions.SessionLog(paths.project_dir(repo))
    log.append(events.OrderGiven("Count"))
    log.append(events.Message("techne", "Message **number** NUMBER-th"))
    *head, record = log.path.read_text().splitlines(keepends=True)
    log.path.write_text("".join(head + [record.replace("NUMBER", str(n)) for n in range(entries)]))
    begun = time.perf_counter()
    with Terminal(repo, "--focus", "--resume", log.id) as terminal:
        terminal.see(f"{entries - 1}-th")
        shown = time.perf_counter() - begun
        rest(terminal, 3)
        plain = [echo(terminal, key) for key in KEYS[:20]]
        back = []
        for key in KEYS[20:]:
            terminal.type(FOCUS_OUT)
            rest(terminal, 0.1)
            terminal.type(FOCUS_IN)
            back.append(echo(terminal, key))
        return shown, statistics.median(plain), statistics.median(back)


def streamed(repo, program):
    """Seconds until the last word shows, and the key echoes meanwhile.

    The model server is a thread here, so the stopwatch gets a process of its own.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(watch_stream, repo, program).result()


def watch_stream(repo, program):
    with Terminal(repo, program=program) as terminal:
        terminal.see("commands")
        terminal.type("@techne what is here?")
        rest(terminal, 4)
        begun = time.perf_counter()
        terminal.type("\r")
        echoes = type_until(terminal, "LASTWORD")
        return time.perf_counter() - begun, echoes


def loading(repo):
    """Key echoes from the first one until all is loaded."""
    with Terminal(repo, "--focus") as terminal:
        terminal.see("commands")
        return [(echo(terminal, key), rest(terminal, 0.05))[0] for key in KEYS]


def settled(repo, program, env):
    with Terminal(repo, program=program, env=env) as terminal:
        terminal.see("commands")
        rest(terminal, 8)
        return megabytes(terminal)


def compare(label, ours, floor, unit):
    print(f"{label:<44}{ours:>8.3f} {unit:<3} against {floor:>7.3f}  {ours / floor:.2f}x")


def slowest(label, echoes):
    slow = sorted(echoes)[int(len(echoes) * 0.95)]
    print(f"key echo {label}: 95% of {len(echoes)} under {slow * 1000:.0f} ms")


def start(repo, server):
    runs = [(*start_up(repo, FOCUS), *start_up(repo, python(BARE))) for _ in range(RUNS)]
    ours, our_memory, floor, floor_memory = map(statistics.median, zip(*runs, strict=True))
    compare("start until typing is echoed", ours, floor, "s")
    compare("memory then", our_memory, floor_memory, "MB")
    slowest("while the rest loads", [seconds for _ in range(3) for seconds in loading(repo)])
    for protocol, client in (
        ("chat", "openai.AsyncOpenAI"),
        ("anthropic", "anthropic.AsyncAnthropic"),
    ):
        sdk = client.partition(".")[0]
        env = server.env(protocol)
        ours = settled(repo, FOCUS, env)
        compare(f"memory once {sdk} has loaded", ours, floor_memory, "MB")
        floor = settled(repo, python(f"import {sdk}; client = {client}(api_key='none'){BARE}"), env)
        compare("the same, against the floor with that SDK", ours, floor, "MB")


def resume(repo, server):
    runs = [(*resumed(repo, 10_000), *resumed(repo, 100)) for _ in range(3)]
    medians = [*map(statistics.median, zip(*runs, strict=True))]
    labels = ("resuming 10,000 entries, against 100", "key echo there", "the same, regaining focus")
    for label, many, few in zip(labels, medians[:3], medians[3:], strict=True):
        compare(label, many, few, "s")


def stream(repo, server):
    def reply(chunks, delay):
        text = SECTION * (chunks // 33)
        pieces = [text[6 * n : 6 * n + 6] for n in range(chunks - 1)]
        server.default("*", Reply(chunks=[*pieces, "\n```\n\nLASTWORD"], chunk_delay=delay))

    took = {}
    for pace, delay, repeats in (("at once", 0, 15), ("1 ms apart", 0.001, 5)):
        reply(5000, delay)
        before = cpu_ticks()
        runs = [streamed(repo, FOCUS) for _ in range(repeats)]
        *used, stolen = (now - then for now, then in zip(cpu_ticks(), before, strict=True))
        took[delay] = statistics.median(seconds for seconds, _ in runs)
        floor, floor_echoes = streamed(repo, python(BARE_STREAM))
        compare(f"5,000 chunks of Markdown, {pace}", took[delay], floor, "s")
        slowest("meanwhile", [seconds for _, echoes in runs for seconds in echoes])
        print(f"the host took {stolen / (sum(used) + stolen):.0%} of the CPU meanwhile")
        slowest("in the bare app", floor_echoes)
    reply(50_000, 0)
    compare("ten times the chunks, at once", streamed(repo, FOCUS)[0], took[0], "s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        os.environ.update(server.env(), KOURAI_HOME=f"{folder}/home")
        # An installed Kourai has its bytecode, as Textual does.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=f"{folder}/bytecode")
        repo = make_repo(Path(folder, "notes").resolve(), {"notes.md": "Notes\n"})
        server.default("*", Reply("LASTWORD"))
        for program in (python("import anthropic" + BARE_STREAM), FOCUS):
            streamed(repo, program)  # compiles the bytecode
        for name in sys.argv[1:] or ("start", "resume", "stream"):
            globals()[name](repo, server)
