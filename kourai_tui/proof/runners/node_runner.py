"""Runs a Node package's test script, so that it reports each test and does no needless work."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kourai_tui.proof.runners import later_steps
from kourai_tui.proof.runners.command_runner import CommandRunner
from kourai_tui.proof.runners.node_builds import Builds, builds_lacking, commands_for
from kourai_tui.proof.runners.node_launchers import (
    loads_a_transpiler,
    nyc_in,
    program_folders,
    without_package_manager,
)
from kourai_tui.proof.runners.node_scripts import (
    LINTER,
    ScriptStep,
    followed,
    node_options_in,
    script_for_tests,
    scripts_in,
    steps_of,
    variables_of_npm,
)
from kourai_tui.proof.runners.runs import Invocation, Plan, Runner, TestRun
from kourai_tui.sandbox.workspace import Workspace

WITHOUT_SCRIPT = "node --test"
# What makes a runner report each test.
_REPORTERS = {
    r"\bvitest\b": "--run --reporter=json --outputFile={report}",
    r"\bjest\b|react-scripts test": "--json --outputFile={report}",
    r"\b_?mocha\b": "--reporter {reporter}",
    r"\bborp\b": "--reporter tap",
    r"\bava\b": "--tap",
    r"\bbun test\b": "--reporter=junit --reporter-outfile={report}",
}
_RUNS_TESTS = re.compile("|".join([*_REPORTERS, r"\btape?\b|--test\b"]))
_THROUGH_WRAPPERS = Path(__file__).with_name("through_wrappers.cjs")
_MOCHA_REPORTER = Path(__file__).with_name("mocha_reporter.cjs")
_WRAPPED_RUNNERS = ("vitest", "jest", "mocha", "ava")
_WRAPPED_JUDGES = ("eslint", "prettier", "standard", "xo", "size-limit")
_PLAIN_RUNNER = re.compile(rf"(npx )?({'|'.join(_WRAPPED_RUNNERS)})( (?!--clear)[^|;<>]*)?")
_TAKES_FILES = re.compile(r"(vitest( run)?|jest|bun test|node --test)( --?[\w=-]+)*$")
# Steps beside the linters that judge the code's text. They would object to any probe or fault.
_JUDGES_TEXT = re.compile(
    r"(npx )?(\S*lint\S+|tsd|tstyche|attw|size-limit|(vue-)?ts(c|go) .*--noEmit)( |$)"
)
_NAMED_FOR_STYLE = re.compile(r"lint|format|\btype(s|-?check)\b")
_ASKS_A_REGISTRY = re.compile(r"(^|(npm|npx|yarn)\b.* )aud(it)?( |$)")
# An option of c8's may take the next word, so only a known runner shows where they end.
_MEASURES_MORE = re.compile(
    rf"^c8( \S+)*? (?=({'|'.join(_WRAPPED_RUNNERS)}|_mocha|tape?|borp|uvu|node|tsx|npm)( |$))"
    r"| --(coverage|typecheck)(?= (?!\d)|$)"
)
# Node-tap fails a run, without a word, unless all the code ran.
_TAP_WITHOUT_COVERAGE = {"TAP_DISABLE_COVERAGE": "1", "TAP_ALLOW_EMPTY_COVERAGE": "1"}
_REWORDS_TAP = re.compile(r" *\| *(tap-[\w-]+|faucet)\b[^|;]*$")
_STOPS_EARLY = re.compile(r" --(bail([= ]\d+)?|fail-fast)(?= |$)")
# Mocha 6 and 7 refuse a second one.
_MOCHAS_OWN_REPORTER = re.compile(r"(\b_?mocha\b[^|;]*?) (--reporter|-R)[= ]\S+")
_SPECIAL_IN_A_PATTERN = re.compile(r"[][(){}+*?^$|]")
_NEEDS_A_SHELL = re.compile(r"[|;<>$`]")


@dataclass(frozen=True)
class NodeRunner(CommandRunner):
    """Runs `npm test`, or its steps one by one where some must be left out or altered.

    Attributes:
        builds: Those to make first, since the tests import what they make.
    """

    builds: Builds = Builds.NONE
    takes_test_files = True

    def invocation(self, plan: Plan, workspace: Workspace, out: Path) -> Invocation:
        """The script's shell, with the options for Node in `.npmrc` beside Kourai's own."""
        invocation = self._reporting(plan, workspace, out)
        if not (of_project := node_options_in(_file_in(workspace, ".npmrc"))):
            return invocation
        options = f"{of_project} {invocation.env.get('NODE_OPTIONS', '')}"
        # Without the second, npm would put the file's options in place of these.
        variables = {"NODE_OPTIONS": options, "npm_config_node_options": options}
        return replace(invocation, env={**invocation.env, **variables})

    def _reporting(self, plan: Plan, workspace: Workspace, out: Path) -> Invocation:
        """The script's shell. If it names no runner, any that it starts is told to report."""
        invocation = super().invocation(plan, workspace, out)
        of_npm = variables_of_npm(_file_in(workspace, "package.json"))
        reporter = str(shutil.copy(_MOCHA_REPORTER, out))
        building = "".join(f"{build} || exit; " for build in self._build_commands(workspace))
        command = building + invocation.argv[-1].replace("{reporter}", shlex.quote(reporter))
        argv = (*invocation.argv[:-1], command)
        invocation = replace(invocation, argv=argv, env={**of_npm, **invocation.env})
        if plan.caps:  # cached code would blur the coverage that the whole suite may measure
            quicker = {**compile_cache(workspace), **_TAP_WITHOUT_COVERAGE}
            invocation = replace(invocation, env={**invocation.env, **quicker})
        steps = _past_nyc(self._steps(workspace), workspace)
        if any(map(_RUNS_TESTS.search, _commands(steps))):
            return invocation
        preload = shutil.copy(_THROUGH_WRAPPERS, out)
        paths = {"report": out / "report", "reporter": reporter}
        reporters = {
            name: [word.format_map(paths) for word in reporter_options([name]).split()]
            for name in _WRAPPED_RUNNERS
        }
        if plan.may_be_abridged:
            for name in ("vitest", "jest"):
                reporters[name] += _as_filters(_files_of(plan, workspace), name)
        wishes = {"reporters": reporters, "judges": _WRAPPED_JUDGES if plan.caps else ()}
        inherited = {**workspace.env, **invocation.env}.get("NODE_OPTIONS", "")
        variables = {
            "KOURAI_WRAPPED": json.dumps(wishes),
            "NODE_OPTIONS": f'{inherited} --require "{preload}"',
        }
        return replace(invocation, env={**invocation.env, **variables})

    def whole_suite(self, plan: Plan, workspace: Workspace) -> str:
        """The script, without its audit, and without lint and types, which have their own lines."""
        steps = self._steps(workspace)
        testing = _past_nyc(steps, workspace)
        testing = [step for step in testing if not (step.is_lint or step.is_type_check)]
        kept = _trimmed(testing, workspace)
        if not kept or self.command == WITHOUT_SCRIPT:
            return self.command
        options = reporter_options(_commands(kept))
        last = steps[-1]
        is_a_hook = any(name.startswith(("pre", "post")) for name in last.scripts)
        gets_arguments = last.gets_arguments and not is_a_hook
        is_reached = not options or (gets_arguments and reporter_options([last.command]))
        ends_in_its_only_runner = not (_earlier_runners(kept) or _after_the_runners(kept))
        if is_reached and kept == steps and ends_in_its_only_runner:
            dashes = "-- " * len(last.scripts)  # each npm takes one pair away
            return f"{self.command} {dashes}{options}" if options else self.command
        return _one_by_one(kept, workspace)

    def experiment(self, plan: Plan, workspace: Workspace) -> str:
        """Only the steps that build or test, and where possible only the plan's files."""
        steps = _trimmed(_past_nyc(self._steps(workspace), workspace), workspace)
        steps = [step for step in steps if not _is_for_style(step)]
        steps = [replace(step, command=_MEASURES_MORE.sub("", step.command)) for step in steps]
        if not steps:
            return self.whole_suite(plan, workspace)
        at = _place_of_runner(_commands(steps))
        if not _earlier_runners(steps):  # which of them takes a file is not known
            steps[at] = replace(steps[at], command=_with_files(steps[at].command, plan, workspace))
        return _one_by_one(steps, workspace)

    def remedy(self, run: TestRun, workspace: Workspace) -> Runner | None:
        """The runner with more builds, if they may make a file that the tests lack."""
        other = replace(self, builds=builds_lacking(run, workspace.cwd, workspace.root))
        builds_more = len(other._build_commands(workspace)) > len(self._build_commands(workspace))
        return other if builds_more else None

    def _build_commands(self, workspace: Workspace) -> list[str]:
        return commands_for(self.builds, workspace.cwd, workspace.root)

    def _steps(self, workspace: Workspace) -> list[ScriptStep]:
        if self.command == WITHOUT_SCRIPT:
            return [ScriptStep(WITHOUT_SCRIPT, ())]
        scripts = _scripts_of(workspace)
        return list(steps_of(script_for_tests(scripts), scripts))


def compile_cache(workspace: Workspace) -> dict[str, str]:
    """The variable with which Node 22 and later compiles each file only once for many runs."""
    return {"NODE_COMPILE_CACHE": str(workspace.scratch / "node-compile-cache")}


def reporter_options(commands: Sequence[str]) -> str:
    """What makes the runner among these commands report each test; empty if nothing is needed."""
    command = commands[_place_of_runner(commands)].rpartition(";")[2]
    found = (options for runs, options in _REPORTERS.items() if re.search(runs, command))
    options = "" if "|" in command else next(found, "")
    # Vitest refuses a flag that it is given twice.
    return options.removeprefix("--run ") if "--run" in command.split() else options


def _scripts_of(workspace: Workspace) -> dict[str, str]:
    return scripts_in(_file_in(workspace, "package.json"))


def _file_in(workspace: Workspace, name: str) -> bytes:
    file = workspace.cwd / name
    return file.read_bytes() if file.is_file() else b""


def _place_of_runner(commands: Sequence[str]) -> int:
    """The last command that is known to run tests, or else the last."""
    places = [place for place, command in enumerate(commands) if _RUNS_TESTS.search(command)]
    return places[-1] if places else len(commands) - 1


def _earlier_runners(steps: Sequence[ScriptStep]) -> list[int]:
    """The places of the runners before the last, as in `jest unit && jest browser`."""
    commands = _commands(steps)[: _place_of_runner(_commands(steps))]
    return [place for place, command in enumerate(commands) if _PLAIN_RUNNER.fullmatch(command)]


def _after_the_runners(steps: Sequence[ScriptStep]) -> range:
    """The places of the steps after the last runner."""
    return range(_place_of_runner(_commands(steps)) + 1, len(steps))


def _commands(steps: Sequence[ScriptStep]) -> list[str]:
    return [step.command for step in steps]


def _past_nyc(steps: Sequence[ScriptStep], workspace: Workspace) -> list[ScriptStep]:
    """The steps, with what nyc starts in its place. It is slow and may write to the home folder."""
    return [each for step in steps for each in _started_by_nyc(step, workspace)]


def _started_by_nyc(step: ScriptStep, workspace: Workspace) -> list[ScriptStep]:
    """What the step's nyc starts, or else the step. Code that needs nyc keeps it."""
    nyc = nyc_in(step.command)
    if not nyc:
        return [step]
    bare = replace(step, command=step.command.removeprefix(nyc))
    inner = followed(bare, _scripts_of(workspace))
    if not loads_a_transpiler(nyc, workspace.cwd):
        return inner
    runners = [each for each in inner if _PLAIN_RUNNER.fullmatch(each.command)]
    if len(runners) != 1:
        return [step]
    needing = [*runners, *(each for each in inner if each.command.startswith("node "))]
    return [
        replace(each, command=nyc + each.command) if each in needing else each for each in inner
    ]


def _trimmed(steps: Sequence[ScriptStep], workspace: Workspace) -> list[ScriptStep]:
    """The steps without an audit, a launcher, a wording of the results or a stop at one failure."""
    scripts = _scripts_of(workspace)
    trimmed = []
    for step in steps:
        command = without_package_manager(_REWORDS_TAP.sub("", step.command), scripts, workspace)
        if _RUNS_TESTS.search(command):
            command = _MOCHAS_OWN_REPORTER.sub(r"\1", _STOPS_EARLY.sub("", command))
        if not _ASKS_A_REGISTRY.search(step.command):
            trimmed.append(replace(step, command=command))
    return trimmed


def _is_for_style(step: ScriptStep) -> bool:
    is_named_so = any(_NAMED_FOR_STYLE.search(name) for name in step.scripts)
    is_named_so = is_named_so and not _RUNS_TESTS.search(step.command)
    return is_named_so or bool(LINTER.match(step.command) or _JUDGES_TEXT.match(step.command))


def _files_of(plan: Plan, workspace: Workspace) -> list[Path]:
    """The files that the ids of the plan's tests name; none unless all of them are there."""
    files = [workspace.root / file for file in sorted(plan.files or ())]
    return files if all(file.is_file() for file in files) else []


def _as_filters(files: Sequence[Path], command: str) -> list[str]:
    """The words that pick these files. Jest reads each as a pattern, as it would `[id]/a.js`."""
    paths = list(map(str, files))
    if re.search(r"\bjest\b|react-scripts", command):
        return [_SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", path) for path in paths]
    return paths


def _with_files(command: str, plan: Plan, workspace: Workspace) -> str:
    """The runner's command for the plan's files, where it can be given them."""
    files = _files_of(plan, workspace)
    if files and _TAKES_FILES.match(command):
        return f"{command} {shlex.join(_as_filters(files, command))}"
    files = [workspace.root / file for file in sorted(plan.test_files)]
    files = [file for file in files if file.is_file()]
    if not files or _NEEDS_A_SHELL.search(command) or not _RUNS_TESTS.search(command):
        return command
    program, *words = re.findall(r"^bun test\b|\S+", command)
    kept = [word for word in words if not _names_many_files(word.strip("'\""), workspace.cwd)]
    return " ".join([program, *kept, shlex.join(_as_filters(files, command))])


def _names_many_files(word: str, folder: Path) -> bool:
    return not word.startswith("-") and ("*" in word or os.path.isdir(folder / word))


def _one_by_one(steps: Sequence[ScriptStep], workspace: Workspace) -> str:
    """A shell command that runs them as npm would. Words added to its end go to the runner."""
    commands = _commands(steps)
    reporting = [step.variables + step.command for step in steps]
    reporting[_place_of_runner(commands)] += f' {reporter_options(commands)} "$@"'
    earlier = _earlier_runners(steps)
    for place in earlier:  # each has a report of its own, and its failure stops no later one
        options = reporter_options([commands[place]]).replace("{report}", f"{{report}}.{place}")
        reporting[place] = f"{{ {reporting[place]} {options} || failed=$?; }}"
    if earlier:
        reporting.append("return ${failed:-0}")
    else:
        for place in _after_the_runners(steps):
            reporting[place] = later_steps.announced(reporting[place])
    path = shlex.quote(os.pathsep.join(map(str, program_folders(workspace))))
    return f'PATH={path}:"$PATH"; steps() {{ {" && ".join(reporting)}\n}}; steps'
