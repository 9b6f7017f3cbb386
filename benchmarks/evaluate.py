"""Gives a folder of tasks to a real model, and judges its work by hidden tests.

    python -m benchmarks.evaluate [FOLDER] --model anthropic --budget 0.50

A task is a TOML file like those in benchmarks/tasks, or a folder in the layout of the Exercism
practice exercises. Each goes once to the pipeline and once to Techne alone.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.conversation.meter import dollars
from tests.support.model_server import ModelServer, Reply, call
from tests.support.repos import make_repo, make_venv, write

MODES = {"pipeline": (), "techne": ("--pipeline", "techne")}
KOURAI = (sys.executable, "-P", "-m", "kourai_tui")


@dataclass(frozen=True)
class Task:
    name: str
    order: str
    files: dict
    solution: dict
    hidden: dict


@dataclass(frozen=True)
class Attempt:
    task: str
    mode: str
    passed: bool
    verdict: str
    cost: float | None
    seconds: float
    error: str


def load(folder):
    folder = next(filter(Path.is_dir, (folder / "exercises/practice", folder)), folder)
    tasks = [Task(f.stem, **tomllib.loads(f.read_text("utf-8"))) for f in folder.glob("*.toml")]
    tasks += [_exercise(config.parent.parent) for config in folder.glob("*/.meta/config.json")]
    return sorted(tasks, key=lambda task: task.name)


def _exercise(folder):
    names = json.loads((folder / ".meta/config.json").read_text("utf-8"))["files"]

    def texts(key):
        return {name: (folder / name).read_text("utf-8") for name in names.get(key, ())}

    parts = ("introduction.md", "instructions.md", "instructions.append.md")
    pages = [folder / ".docs" / part for part in parts]
    order = f"implement this in {', '.join(names['solution'])}, keeping the names there:\n\n"
    order += "\n\n".join(page.read_text("utf-8") for page in pages if page.exists())
    solution = dict(zip(names["solution"], texts("example").values(), strict=False))
    return Task(folder.name, order, texts("solution") | texts("editor"), solution, texts("test"))


def encoded(files):
    return {name: text.encode() for name, text in files.items()}


def attempt(task, mode, options=(), env=None):
    with tempfile.TemporaryDirectory() as folder:
        root = make_repo(Path(folder, "task"), encoded({".gitignore": ".venv/\n", **task.files}))
        make_venv(root)
        start = time.monotonic()
        env = {**os.environ, **(env or {})}
        run = {"cwd": root, "env": env, "capture_output": True, "text": True}
        command = [*KOURAI, "-p", "--json", *MODES[mode], *options]
        done = subprocess.run(command, input=task.order, **run)
        if not done.stdout:
            sys.exit(done.stderr)
        result = json.loads(done.stdout.splitlines()[-1])
        seconds = time.monotonic() - start
        subprocess.run([*KOURAI, "accept"], **run)  # whatever the verdict: hidden tests judge
        write(root, encoded(task.hidden))
        # The model's own settings and conftest have no say here.
        pytest = [root / ".venv/bin/python", "-m", "pytest", "--noconftest", "-c", os.devnull]
        passed = False
        with contextlib.suppress(subprocess.TimeoutExpired):
            tests = [*pytest, "--rootdir=.", *task.hidden]
            passed = not subprocess.run(tests, **run | {"env": {}}, timeout=60).returncode
    error = result["text"] if result["status"] == "error" else ""
    return Attempt(
        task.name, mode, passed, result["verdict"], result["usage"]["cost"], seconds, error
    )


def scripted(task, mode, files):
    """An attempt by a model whose words are scripted to write `files`, to check the harness."""
    with ModelServer() as server, tempfile.TemporaryDirectory() as home:
        reads = [call("read_file", path=name) for name in files if name in task.files]
        writes = [call("write_file", path=name, content=text) for name, text in files.items()]
        server.script("techne", Reply(calls=[*reads, *writes]))
        server.default("*", "Done.")
        return attempt(task, mode, env={**server.env(), "KOURAI_HOME": home})


def wrong_solution(task):
    return {name: task.files.get(name, "") + "\nSOLVED = True\n" for name in task.solution}


def table(attempts):
    rows = [
        "| Mode | Passed | Cost | Time | Proven | Proven but wrong | Errors |",
        "|---" * 7 + "|",
    ]
    for mode in dict.fromkeys(a.mode for a in attempts):
        some = [a for a in attempts if a.mode == mode]
        costs = [a.cost for a in some]
        proven = [a for a in some if a.verdict == "proven"]
        cells = (
            mode,
            f"{sum(a.passed for a in some)} of {len(some)}",
            dollars(None if None in costs else sum(costs)),
            f"{sum(a.seconds for a in some):.0f} s",
            len(proven),
            sum(not a.passed for a in proven),
            sum(bool(a.error) for a in some),
        )
        rows.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).with_name("tasks"))
    parser.add_argument("--model", help="as for kourai; default: your configured one")
    parser.add_argument("--budget", default="1", help="US dollars for each attempt (1)")
    parser.add_argument("--mode", choices=MODES, action="append", help="only this one")
    parser.add_argument("--limit", type=int, help="only the first N tasks")
    parser.add_argument("--scripted", choices=("right", "wrong"), help="check the harness itself")
    args = parser.parse_args()
    if not (tasks := load(args.folder)[: args.limit]):
        parser.error(f"{args.folder} holds no *.toml task and no */.meta/config.json")
    options = ["--budget", args.budget, *(("--model", args.model) if args.model else ())]
    attempts = []
    for task in tasks:
        for mode in args.mode or MODES:
            files = task.solution if args.scripted == "right" else wrong_solution(task)
            done = scripted(task, mode, files) if args.scripted else attempt(task, mode, options)
            attempts.append(done)
            outcome = "passed" if done.passed else "failed"
            print(
                f"{task.name:<24}{mode:<10}{outcome:<8}{done.verdict:<10}{done.error}", flush=True
            )
    print(f"\n{table(attempts)}")


if __name__ == "__main__":
    main()
