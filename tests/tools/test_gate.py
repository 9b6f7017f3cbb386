"""The gate's verdicts. No command in this file is ever run."""

import asyncio
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kourai_tui.core.errors import ConfigError, KouraiError
from kourai_tui.state import logs
from kourai_tui.state.rules import Rule, literal
from kourai_tui.state.settings import Permissions, SandboxSettings, Settings
from kourai_tui.tools.base import AccessClaim
from kourai_tui.tools.permissions import gate, shellwords
from kourai_tui.tools.permissions.floor import Refused


def without_sandbox(mode="default", **rules):
    sandbox = SandboxSettings(enabled=False)
    return Settings(mode=mode, sandbox=sandbox, permissions=Permissions(**rules))


def shell(command, **more):
    return "execute_command", AccessClaim(command, command=command, **more)


def verdict(rig, command, **more):
    return rig.box.gate.judge(*shell(command, **more)).action


FORBIDDEN = """
rm -rf /
rm -fr /*
sudo rm -r --no-preserve-root /
rm -rf ~
/bin/rm -Rf "$HOME"/*
cd ~ && rm -rf *
find / -delete
:(){ :|:& };:
git push
git -C . -c a=b push origin
g"it" pu\\sh
git >log push
true && timeout 5 env A=1 git push
echo $(git push)
bash -lc 'git push'
eval git push
git stash pop
cat .env
cat < .env
source .env
cat ~/.ssh/id_ed25519
echo x > .git/config
rm -rf .git
sed -i s/a/b/ CHECKOUT/app.py
echo x >> CHECKOUT/app.py
cd CHECKOUT && pytest
"""
ORDINARY = """
rm -rf build .pytest_cache
rm -rf *
git stash list
git log --grep push
echo 'git push'
echo .env >> .gitignore
cat .env.example .git/HEAD
CHECKOUT/.venv/bin/python -m pytest
find . -name '*.pyc' -delete
python -c 'print(1)' 2>&1 >/dev/null
f() { echo a | cat; }; f
grep -rn 'os.environ' . --exclude=.env
"""


@pytest.mark.parametrize(("commands", "action"), [(FORBIDDEN, "deny"), (ORDINARY, "allow")])
def test_the_floor_holds_in_any_mode_and_spares_ordinary_work(make, commands, action):
    rig = make(without_sandbox("bypass", allow=("execute_command",)))
    rig.put(".env", "A=1")
    lines = commands.replace("CHECKOUT", str(rig.checkout)).strip().split("\n")
    assert [line for line in lines if verdict(rig, line) != action] == []


def test_the_floor_sees_a_line_that_starts_with_a_backslash(make):
    assert verdict(make(without_sandbox("bypass")), "true\n\\git push") == "deny"


def test_in_place_nothing_is_committed(make):
    rig = make(without_sandbox("bypass"), in_place=True)
    assert verdict(rig, "git commit -m x") == "deny"
    assert verdict(rig, "git tag v1") == "deny"
    assert verdict(rig, "git tag") == "allow"
    assert verdict(rig, "touch a") == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "pytest; touch x",
        "pytest && touch x",
        "pytest | tee x",
        "pytest\ntouch x",
        "pytest & touch x",
        "pytest $(touch x)",
        'pytest "`touch x`"',
        "pytest <(touch x)",
        "pytest ${a:-`touch x`}",
        "pytest <<E\n`touch x`\nE",
        "pytest\n\\\ntouch x",
        "pytest\n\\touch x",
        "pytest > ~/.bashrc",
        "pytest > $FILE",
        "PATH=. pytest",
        "PATH=.; pytest",
        "export PATH=.; pytest",
        "pytest 'unclosed",
        "pytestx",
    ],
)
def test_an_allowed_prefix_carries_nothing_else(make, command):
    rig = make(without_sandbox(allow=("execute_command(pytest *)",)))
    assert verdict(rig, "pytest") == verdict(rig, "pytest -k 'a; b' \\\n -q >out 2>&1") == "allow"
    assert verdict(rig, command) == "ask"


async def test_always_covers_other_arguments_and_later_sessions_but_no_chain(make):
    rig = make(without_sandbox())
    rig.answers = ["always"]
    await rig.box.gate.admit("techne", *shell("python -m pytest tests/a.py"))
    assert rig.questions[0].rule == "execute_command(python -m pytest *)"
    later = make(without_sandbox())
    assert verdict(later, "python -m pytest -x tests/b.py") == "allow"
    assert verdict(later, "python -m pytest && make install") == "ask"
    assert verdict(later, "python -m pip install x") == "ask"
    later.box.gate.remove(*later.box.gate.rules())
    assert verdict(rig, "python -m pytest") == "ask"


async def test_always_is_exact_for_other_commands_and_once_is_once(make):
    rig = make(without_sandbox())
    rig.answers = ["once", "always"]
    for _ in range(3):
        await rig.box.gate.admit("techne", *shell("rm *.tmp"))
    assert len(rig.questions) == 2 and verdict(rig, "rm -r src a.tmp") == "ask"


def test_session_rules_come_first_then_deny_ask_allow(make):
    rig = make(
        without_sandbox(
            "bypass",
            allow=("execute_command(npm *)",),
            ask=("execute_command(npm i*)",),
            deny=("execute_command(npm install -g *)",),
        )
    )
    commands = ("npm test", "npm install", "sudo /usr/bin/npm install -g x", "npm install -g x")
    assert [verdict(rig, c) for c in commands] == ["allow", "ask", "deny", "deny"]
    background = AccessClaim(commands[3], command=commands[3])
    assert rig.box.gate.judge("shell_tasks", background).action == "deny"
    rig.box.gate.add("allow", "execute_command(npm install -g x)")
    assert verdict(rig, "npm install -g x") == "allow"
    with pytest.raises(ConfigError, match="config file"):
        rig.box.gate.remove(rig.box.gate.rules()[-1])
    with pytest.raises(ConfigError, match="tool\\(glob\\)"):
        rig.box.gate.add("allow", "npm run *")


def test_rules_can_name_a_remote_target(make):
    judge = make(without_sandbox("bypass", deny=("connect(exec:prod-*)",))).box.gate.judge
    assert judge("connect", AccessClaim("exec:prod-1", outside=True)).action == "deny"
    assert judge("connect", AccessClaim("exec:dev-1", outside=True)).action == "allow"


@pytest.mark.parametrize(
    ("mode", "remote", "expected"),
    [
        ("default", False, "allow allow allow ask ask"),
        ("strict", False, "allow allow deny deny deny"),
        ("bypass", False, "allow allow allow allow allow"),
        ("default", True, "allow ask ask ask ask"),
    ],
)
def test_the_mode_decides_what_no_rule_does(make, confined, mode, remote, expected):
    judge = make(Settings(mode=mode), remote=remote).box.gate.judge
    calls = [
        ("read_file", AccessClaim("a", reads="a")),
        ("write_file", AccessClaim("a", writes="a")),
        shell("ls"),
        shell("ls", unsandboxed=True),
        ("web_fetch", AccessClaim("u", outside=True)),
    ]
    assert " ".join(judge(*call).action for call in calls) == expected


def test_allowing_a_command_does_not_let_it_leave_the_sandbox(confined):
    confined.box.gate.add("allow", "execute_command")
    assert verdict(confined, "pip install x", unsandboxed=True) == "ask"
    confined.box.gate.add("allow", "unsandboxed(pip install *)")
    assert verdict(confined, "pip install x", unsandboxed=True) == "allow"


async def test_headless_or_unanswered_a_question_is_a_denial(make, monkeypatch):
    headless = make(without_sandbox(), headless=True)
    with pytest.raises(Refused, match=r"with the rule execute_command\(ls \*\)"):
        await headless.box.gate.admit("techne", *shell("ls"))
    assert not headless.questions
    monkeypatch.setattr(gate, "REMOTE_ANSWER_SECONDS", 0.01)
    remote = make(without_sandbox(), remote=True, ask=lambda _: asyncio.Event().wait())
    with pytest.raises(Refused, match="unanswered"):
        await remote.box.gate.admit("techne", *shell("ls"))


async def test_decisions_are_audited_and_no_secret_is_stored(make):
    key = "sk-ant-" + "a1B2" * 8
    rig = make(without_sandbox())
    rig.answers = ["always"]
    await rig.box.gate.admit("techne", *shell(f"deploy --key {key}"))
    with pytest.raises(Refused):
        await rig.box.gate.admit("kallos", *shell("ls"))
    records = [(r["agent"], r["decision"]) for r in logs.records(rig.box.gate.audit_file)]
    assert records == [("techne", "allow"), ("kallos", "deny")]
    assert not any(key in p.read_text() for p in rig.project_dir.iterdir() if p.is_file())


async def test_a_rule_that_could_never_apply_is_pointed_out(make):
    deny = ("exec_command(rm *)", "Bash(rm *)", "*_file(a)", "mcp__a__b", "connect", "prove")
    rig = make(without_sandbox(deny=deny))
    await rig.box.start()
    assert [event.text for event in rig.events] == [
        "The deny rule exec_command(rm *) names no tool. Did you mean `execute_command`?",
        "The deny rule Bash(rm *) names no tool. `kourai tools` lists them.",
    ]


def test_damaged_rules_are_reported_and_never_ignored(rig):
    (rig.project_dir / "rules.json").write_text('{"version": 1, "rules": [{"action": "maybe"}]}')
    with pytest.raises(KouraiError, match="damaged"):
        verdict(rig, "ls")


WORDS = st.lists(st.text("ab -=;&|$()'\"`*\\\né#<>", max_size=6), max_size=3)
JOINS = st.sampled_from(["; ", " && ", " || ", " | ", "\n", " & "])


@given(st.lists(st.tuples(WORDS, JOINS), min_size=1, max_size=4))
def test_every_command_of_a_chain_is_found_with_its_words(chain):
    wanted = [(f"prog{n}", *words) for n, (words, _) in enumerate(chain)]
    text = "".join(shlex.join(words) + join for words, (_, join) in zip(wanted, chain, strict=True))
    script = shellwords.parse(text + "last")
    assert script.opaque or [part.words for part in script.commands] == [*wanted, ("last",)]


@given(st.text("a ;&|$(){}[]'\"`\\\n<>#=\0"))
def test_any_text_parses_and_what_follows_it_is_never_missed(noise):
    script = shellwords.parse(f"ok {shlex.quote(noise)}; hidden")
    assert script.opaque or ("hidden",) in [part.words for part in script.commands]
    assert isinstance(shellwords.parse(noise).opaque, bool)


@given(st.text("a*?\\[](). \n", min_size=1), st.text("a*?\\ ", min_size=1))
def test_a_literal_pattern_matches_only_its_own_text(text, extra):
    rule = Rule("allow", f"t({literal(text)})")
    assert rule.matches("t", text) and not rule.matches("t", text + extra)
