"""Many tasks at once on one `kourai serve`: `python -m benchmarks.concurrency [TASKS]`.

Each task has Techne write a file that only it names. The scripted model holds every first reply
until all tasks are waiting for one, so they really overlap. It exits 1 if a task does not finish,
or a result holds anything of another task's.
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from tests.support.model_server import ModelServer, call
from tests.support.orders import open_session
from tests.support.repos import make_repo
from tests.support.serving import TOKEN, artifact, client, send, serving

FILES = {f"docs/page-{number}.md": f"# Page {number}\n" for number in range(100)}
MARK = r"task-\d+"


async def message(url, folder, name):
    """Any A2A client's order, on the server's own project."""
    async with client(url) as agent:
        task, _ = await send(agent, f"write {name}.md")
    files = MessageToDict(artifact(task, "result")[1].data)["files"]
    return files, str(task)


async def stage(url, folder, name):
    """Another Kourai's stage, on a project that it sends."""
    async with open_session(folder / name, pipeline=("techne",), agents={"techne": url}) as session:
        result = await session.order(f"write {name}.md")
        assert result.files, result.text
        written = (session.forge.folder.path / f"{name}.md").read_text()
    return list(result.files), f"{written} {session.user.events}"


async def batch(give, model, url, folder, names):
    together = threading.Barrier(len(names), timeout=90)

    def reply(request):
        [name] = set(re.findall(MARK, request.text))
        if request.results:
            return f"Wrote {name}."
        together.wait()
        return call("write_file", path=f"{name}.md", content=f"{name}\n")

    model.default("techne", reply)
    began = time.perf_counter()
    done = await asyncio.gather(*(give(url, folder, n) for n in names), return_exceptions=True)
    seconds = time.perf_counter() - began
    finished = {n: got for n, got in zip(names, done, strict=True) if isinstance(got, tuple)}
    for fault in {repr(got)[:300] for got in done if isinstance(got, Exception)}:
        print(fault, file=sys.stderr)
    crossed = sum(
        files != [f"{name}.md"] or set(re.findall(MARK, text)) != {name}
        for name, (files, text) in finished.items()
    )
    return len(finished), crossed, seconds


async def measure(folder, tasks):
    names = [f"task-{number}" for number in range(tasks + 2)]
    for name in ("own", *names):
        make_repo(folder / name, FILES)
    os.environ |= {"KOURAI_HOME": str(folder / "caller"), "KOURAI_TOKEN": TOKEN}
    options = ("techne", "--mode", "bypass", "--max-tasks", str(tasks))
    sound = True
    print("| Kind | Finished | Crossed | One alone | All at once | Ratio | Server's memory after |")
    print("|---|---|---|---|---|---|---|")
    for give in (message, stage):
        with (
            ModelServer() as model,
            serving(
                folder / give.__name__, *options, cwd=folder / "own", env=model.env()
            ) as served,
        ):
            parts = (give, model, served.url("techne"), folder)
            await batch(*parts, names[:1])  # the first one pays for the imports
            *_, alone = await batch(*parts, names[1:2])
            finished, crossed, seconds = await batch(*parts, names[2:])
            size = subprocess.check_output(["ps", "-o", "rss=", "-p", str(served.process.pid)])
        print(
            f"| {give.__name__} | {finished} of {tasks} | {crossed} | {alone:.2f} s "
            f"| {seconds:.1f} s | {seconds / alone:.0f} | {int(size) >> 10} MiB |"
        )
        sound &= (finished, crossed) == (tasks, 0)
    return sound


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        tasks = int(sys.argv[1]) if sys.argv[1:] else 50
        sys.exit(not asyncio.run(measure(Path(temporary).resolve(), tasks)))
