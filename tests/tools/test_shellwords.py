"""The command parser, held against bash itself. The only programs named here do not exist."""

import random
import shutil
import subprocess

import pytest

from kourai_tui.tools.permissions.shellwords import parse

pytestmark = pytest.mark.slow

TOKENS = [
    *("ok", "zz", " zz ", "`zz`", "$(zz)", " ", " ", "\t", "\n", ";", "&&", "|", "!", "#", "é"),
    *("'", '"', "`", "\\", "$", "$'", "$(", "<(", "(", ")", "{ ", "}", "${v:-", "v=", "$v"),
    *("<<E\n", "<<'E'\n", "\nE\n", "<<<"),
]
SPY = 'command_not_found_handle() { echo "$1" >&9; }; exec 9>&1 >/dev/null; PATH=/none\n'


def test_bash_runs_nothing_that_the_parser_did_not_see(tmp_path):
    bash = shutil.which("bash")

    def ran(command):
        argv = [bash, "-c", SPY + command]
        done = subprocess.run(argv, cwd=tmp_path, input="", capture_output=True, text=True)
        return set(done.stdout.splitlines())

    if not bash or ran("ok; zz") != {"ok", "zz"}:
        pytest.skip("needs bash 4 or later")
    chance = random.Random(1)
    tried = 0
    while tried < 400:
        command = "ok " + "".join(chance.choices(TOKENS, k=chance.randint(2, 7)))
        if "zz" not in command or (script := parse(command)).opaque:
            continue
        if {part.words[:1] for part in script.commands} == {("ok",)}:
            tried += 1
            assert ran(command) <= {"ok"}, command
