"""Child processes: bounded output, prompts, and nothing left running."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
import types

import pytest

from kourai_tui.sandbox import process

ENV = {"PATH": os.environ["PATH"]}
# A grandchild in a session of its own that ignores TERM, and holds the output open.
STUBBORN = f"""{sys.executable} -c "
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork(): os._exit(0)
os.setsid()
open('pid.tmp', 'w').write(str(os.getpid()))
os.rename('pid.tmp', 'pid')
time.sleep(600)"
while [ ! -e pid ]; do sleep 0.02; done; echo started
"""


async def sh(folder, script, timeout=30, **options):
    return await process.run(["sh", "-c", script], cwd=folder, env=ENV, timeout=timeout, **options)


async def grandchild(folder):
    async with asyncio.timeout(20):
        while not (folder / "pid").exists():
            await asyncio.sleep(0.02)
    return int((folder / "pid").read_text())


def alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize("pty", [False, True])
async def test_both_streams_and_the_code_come_back(tmp_path, pty):
    live = []
    script = "echo é; echo err >&2; test -t 1 && echo tty; exit 3"
    done = await sh(tmp_path, script, pty=pty, on_output=live.append)
    assert (done.code, done.output) == (3, "é\nerr\ntty\n" if pty else "é\nerr\n")
    assert "".join(live) == done.output
    assert not (done.timed_out or done.needs_input)


async def test_a_missing_program_or_folder_is_a_result(tmp_path):
    done = await process.run(["no-such-program"], cwd=tmp_path, env=ENV, timeout=5)
    assert (done.code, done.output) == (127, "no-such-program: command not found\n")
    assert "gone" in (await sh(tmp_path / "gone", "true")).output


async def test_the_child_inherits_nothing_of_kourais_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-secret")
    done = await process.run(["env"], cwd=tmp_path, env=ENV, timeout=5)
    assert {line.split("=")[0] for line in done.output.splitlines()} == {
        "PATH",
        *process.UNATTENDED,
    }


@pytest.mark.slow
async def test_a_flood_keeps_its_start_and_end_in_flat_memory(tmp_path):
    tracemalloc.start()
    done = await sh(tmp_path, "echo first; yes | head -c 200000000; echo error: last")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert done.output.startswith("first\n") and done.output.endswith("error: last\n")
    assert "199,970,018 bytes left out" in done.output
    assert peak < 3_000_000


async def test_only_whole_lines_are_taken_for_noise(tmp_path):
    script = "echo tick; printf 'one '; sleep 0.1; echo tick; sleep 0.1; echo tick; echo two"
    done = await sh(tmp_path, script, noise=re.compile(rb"(?<=\n)tick\n"))
    assert (done.output, done.cut) == ("one tick\ntwo\n", False)


async def test_a_progress_bar_and_colours_become_plain_text(tmp_path):
    done = await sh(tmp_path, r"printf '1%%\r50%%\r\033[32mdone\033[0m\n'", pty=True)
    assert done.output == "done\n"


@pytest.mark.slow
async def test_a_background_child_neither_holds_the_result_nor_survives(tmp_path):
    done = await sh(tmp_path, STUBBORN)
    assert (done.code, done.output, done.timed_out) == (0, "started\n", False)
    assert not alive(await grandchild(tmp_path))


@pytest.mark.slow
async def test_a_timeout_keeps_the_output_so_far_and_ends_stubborn_grandchildren(
    tmp_path, monkeypatch
):
    heard = []

    def an_hour_later_once_heard():
        return time.monotonic() + (3600 if heard else 0)

    monkeypatch.setattr(process, "time", types.SimpleNamespace(monotonic=an_hour_later_once_heard))
    done = await sh(tmp_path, STUBBORN + "sleep 600", on_output=heard.append)
    assert done.timed_out and done.code != 0 and done.output.startswith("started\n")
    assert not alive(await grandchild(tmp_path))


@pytest.mark.slow
async def test_cancelling_ends_stubborn_grandchildren_and_nothing_else(tmp_path):
    with subprocess.Popen(["sleep", "600"]) as bystander:
        task = asyncio.create_task(sh(tmp_path, STUBBORN + "sleep 600"))
        pid = await grandchild(tmp_path)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        survived = bystander.poll() is None
        bystander.kill()
    assert survived and not alive(pid)


@pytest.mark.slow
async def test_killing_kourai_outright_leaves_nothing_running(tmp_path):
    program = (
        "import asyncio, os, sys; from kourai_tui.sandbox.process import run;"
        "asyncio.run(run(['sh', '-c', sys.argv[1]], cwd=sys.argv[2], env=os.environ, timeout=60))"
    )
    argv = [sys.executable, "-c", program, STUBBORN + "sleep 600", tmp_path]
    with subprocess.Popen(argv) as kourai:
        pid = await grandchild(tmp_path)
        kourai.send_signal(signal.SIGKILL)
    async with asyncio.timeout(10):
        while alive(pid):
            await asyncio.sleep(0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        "printf 'Proceed? [y/N] '; read answer",
        f"{sys.executable} -c 'input(\"Name: \")'",
        f"{sys.executable} -c 'import getpass; getpass.getpass()'",
        f"{sys.executable} -c 'import os, tty; tty.setraw(2); os.read(2, 1)'",
    ],
)
async def test_a_command_that_wants_keys_ends_as_needing_input(tmp_path, script, monkeypatch):
    monkeypatch.setattr(process, "SILENCE_SECONDS", 0.3)
    done = await sh(tmp_path, script, pty=True)
    assert done.needs_input and not done.timed_out


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
async def test_a_pager_just_prints(tmp_path):
    done = await sh(tmp_path, "git -c core.pager='sleep 600' -p help -a", pty=True)
    assert done.code == 0 and "rebase" in done.output


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc")
@pytest.mark.parametrize(
    ("program", "is_stuck"),
    [("time.sleep(999)", True), ("while time.process_time() < 2: pass", False)],
)
async def test_a_command_that_only_sleeps_is_stopped_and_one_that_works_is_not(
    tmp_path, program, is_stuck
):
    argv = ["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", f"import time\n{program}"]
    done = await process.run(argv, cwd=tmp_path, env=ENV, timeout=999, idle_seconds=0.8)
    assert done.timed_out is is_stuck
