"""Measures what the companion and the game cost while nothing happens, as a share of one core.

Run it from the top of the checkout, on Linux: python -m benchmarks.idle
"""

import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from kourai_tui.state import config
from tests.support.repos import git, make_repo, write
from tests.support.terminal import Terminal

SETTLE = 30
SECONDS = 60
BARE = "from textual.app import App; App().run()"


def cpu_seconds(terminal):
    """Of the process and of the children that it has waited for, in steps of 10 ms."""
    fields = Path(f"/proc/{terminal.process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def early_share(root, home):
    """Seconds 6 to 11 after the prompt appears, on a clock fine enough for so short a time."""
    with Terminal(root, size=(120, 36), env={"KOURAI_HOME": str(home)}) as terminal:
        terminal.see("no model")
        threads = Path(f"/proc/{terminal.process.pid}/task")
        readings = []
        for seconds in (6, 5):
            wait([terminal], seconds)
            stats = threads.glob("*/schedstat")
            readings.append(sum(int(stat.read_text().split()[0]) for stat in stats) / 1e9)
    return (readings[1] - readings[0]) / 5


def wait(terminals, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for terminal in terminals:
            terminal.read(0.05)


def project(root, files):
    make_repo(root, {"main.py": "X = 1\n"})
    write(root, {f"p{n // 1000}/m{n // 25}/f{n}.py": f"N = {n}\n" for n in range(files - 1)})
    git(root, "add", ".")
    git(root, "-c", "gc.auto=0", "commit", "-qm", "Fill the project")
    return root


def save_to_lint(terminal, root):
    times = []
    for number in range(1, 6):
        start = time.monotonic()
        seen = len(terminal.output)
        write(root, {"main.py": "import os\n" if number % 2 else "X = 2\n"})
        terminal.see("F401" if number % 2 else "✓ lint", seen)
        times.append(time.monotonic() - start)
        wait([terminal], 2)
    return statistics.median(times)


def main(home):
    os.environ.update(HOME=str(home), KOURAI_HOME=str(home / "kourai"))
    config.save({"game.play": True})
    small = make_repo(home / "small", {"main.py": "X = 1\n"})
    for name, folder in (("first start", "new"), ("first greeting", "kourai")):
        print(f"{name:<26}{early_share(small, home / folder):>7.2%}  seconds 6 to 11", flush=True)
    with contextlib.ExitStack() as stack:
        bare = Terminal(home, program=(sys.executable, "-c", BARE))
        running = {"bare Textual app": stack.enter_context(bare)}
        notes = {}
        for files in (100, 50_000):
            root = project(home / f"repo{files}", files)
            name = f"companion, {files:,} files"
            start = time.monotonic()
            terminal = stack.enter_context(Terminal(root, "companion", size=(40, 12)))
            terminal.see("lint only")
            terminal.type("n")
            terminal.see("Watching", patience=300)
            ready = time.monotonic() - start
            running[name] = terminal
            notes[name] = (
                f"first start {ready:.1f} s, save to lint {save_to_lint(terminal, root):.1f} s"
            )
        for name, flags in (("interface, game on", ()), ("interface, --focus", ("--focus",))):
            running[name] = stack.enter_context(Terminal(home / "repo100", *flags, size=(120, 36)))
        wait(running.values(), SETTLE)
        before = {name: cpu_seconds(terminal) for name, terminal in running.items()}
        wait(running.values(), SECONDS)
        for name, terminal in running.items():
            assert terminal.process.poll() is None, f"{name} has exited"
            share = (cpu_seconds(terminal) - before[name]) / SECONDS
            print(f"{name:<26}{share:>7.2%}  {notes.get(name, '')}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
