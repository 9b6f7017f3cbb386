"""How a Node package's test script is run: whole for the verdict, and in part for experiments."""

import json
import re
import shlex
from pathlib import Path
from subprocess import check_output
from types import SimpleNamespace

import pytest

from kourai_tui.proof.languages.package import find_package
from kourai_tui.proof.runners import tap
from kourai_tui.proof.runners.detect import find_runner
from kourai_tui.proof.runners.failures import old_and_new
from kourai_tui.proof.runners.later_steps import announced, failure_in
from kourai_tui.proof.runners.node_runner import NodeRunner
from kourai_tui.proof.runners.node_scripts import script_for_tests, variables_of_npm
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.sandbox.process import Finished
from kourai_tui.state.settings import ProofSettings, Settings
from tests.support.changes import line, prove, prove_without_faults
from tests.support.programs import needs_npm
from tests.support.repos import make_repo, write


def commands(root, scripts, plan):
    """What is run for the whole suite and for an experiment, without the shell's wrapping."""
    write(root, {"package.json": json.dumps({"scripts": scripts}), "test/a.js": ""})
    write(root, {"node_modules/.bin/tape": ""})
    runner = find_runner(find_package(root, root), root, Settings())
    workspace = SimpleNamespace(root=root, cwd=root)
    found = (runner.whole_suite(plan, workspace), runner.experiment(plan, workspace))
    bare = (each.rpartition("() { ")[2].partition("\n")[0].replace('"$@"', "") for each in found)
    return [" ".join(each.replace(f"{root}/", "").split()) for each in bare]


@pytest.mark.parametrize(
    ("scripts", "whole", "experiment"),
    [
        (
            {"test": "mocha"},
            "npm test -- --reporter {reporter}",
            "mocha test/a.js --reporter {reporter}",
        ),
        (
            {"test": "npm run unit -- --run", "unit": "vitest"},
            "vitest --run --reporter=json --outputFile={report}",
            "vitest --run test/a.js --reporter=json --outputFile={report}",
        ),
        (
            {"test": "bun test"},
            "npm test -- --reporter=junit --reporter-outfile={report}",
            "bun test test/a.js --reporter=junit --reporter-outfile={report}",
        ),
        (
            {"test:e2e": "jest e2e", "test:cov": "c8 mocha", "test:unit": "mocha"},
            "npm run test:unit -- --reporter {reporter}",
            "mocha test/a.js --reporter {reporter}",
        ),
        (
            {"test": "npm run unit", "preunit": "tsc", "unit": "c8 mocha test/"},
            "npm test -- -- --reporter {reporter}",
            "tsc && mocha test/a.js --reporter {reporter}",
        ),
        (
            {"test": "mocha && npm run lint", "lint": "eslint ."},
            "mocha --reporter {reporter}",
            "mocha test/a.js --reporter {reporter}",
        ),
        ({"test": "xo && ava && tsd"}, f"ava --tap && {announced('tsd')}", "ava test/a.js --tap"),
        ({"test": "tsgo --noEmit && ava"}, "ava --tap", "ava test/a.js --tap"),
        (
            {"test": "tsc -p t --noEmit && ava"},
            "npm test -- --tap",
            "ava test/a.js --tap",
        ),
        (
            {"test": "tape 'test/**/*.js' | tap-spec", "posttest": "npm audit"},
            "tape 'test/**/*.js'",
            "tape test/a.js",
        ),
        (
            {"test": "nyc --require=esm mocha"},
            "npm test -- --reporter {reporter}",
            "nyc --require=esm mocha test/a.js --reporter {reporter}",
        ),
        ({"test": "nyc tape test"}, "tape test", "tape test/a.js"),
        ({"test": "pnpm exec tape test"}, "tape test", "tape test/a.js"),
        (
            {"test": "nyc --require=esm yarn all", "all": "xo && tsc && node a.js && mocha"},
            "tsc && nyc --require=esm node a.js && nyc --require=esm mocha --reporter {reporter}",
            "tsc && nyc --require=esm node a.js && nyc --require=esm mocha test/a.js"
            " --reporter {reporter}",
        ),
        ({"test": "npx tape test"}, "tape test", "tape test/a.js"),
        ({"test": "yarn tap test"}, "npm test", "yarn tap test/a.js"),
        ({"test": "yarn tape -b", "tape": "tape -a"}, "npm test", "yarn tape -b test/a.js"),
        (
            {"test": "nyc yarn all", "all": "yarn lint && A=1 yarn tape test", "lint": "xo"},
            "A=1 tape test",
            "A=1 tape test/a.js",
        ),
        (
            {"test": "cross-env TZ=UTC npm run lint && A='b c' npm run unit", "lint": "eslint ."}
            | {"unit": "cross-env D=1 mocha"},
            "A='b c' D=1 mocha --reporter {reporter}",
            "A='b c' D=1 mocha test/a.js --reporter {reporter}",
        ),
        (
            {"test": "npm run test:types && mocha", "test:types": "tsc && tsd"},
            "npm test -- --reporter {reporter}",
            "mocha test/a.js --reporter {reporter}",
        ),
        ({"test": "A=1 npm run both", "both": "a; b"}, "npm test", "A=1 npm run both"),
        (
            {"test": "run-s lint test:*", "lint": "xo", "test:a": "tsc", "test:b": "mocha"},
            "tsc && mocha --reporter {reporter}",
            "tsc && mocha test/a.js --reporter {reporter}",
        ),
        (
            {"test": "run-s test:*", "test:a": "mocha"},
            "mocha --reporter {reporter}",
            "mocha test/a.js --reporter {reporter}",
        ),
        (
            {"test": "npm run a.b", "a.b": "mocha", "a:b": "false"},
            "npm test -- -- --reporter {reporter}",
            "mocha test/a.js --reporter {reporter}",
        ),
        (
            {"test": "pnpm run unit", "unit": "mocha"},
            "mocha --reporter {reporter}",
            "mocha test/a.js --reporter {reporter}",
        ),
        (
            {"test": "mocha --bail"},
            "mocha --reporter {reporter}",
            "mocha test/a.js --reporter {reporter}",
        ),
        (
            {"test": 'pnpm run "/^test:.*/"', "test:lint": "eslint .", "test:spec": "ava"},
            "ava --tap",
            "ava test/a.js --tap",
        ),
        (
            {"test": "pnpm run /^test/", "test:spec": "ava"},
            "ava --tap",
            "ava test/a.js --tap",
        ),
        ({"test": "pnpm run -r /^t:/", "t:a": "ava"}, "npm test", "pnpm run -r /^t:/"),
        (
            {"test": "mocha --reporter spec --check-leaks"},
            "mocha --check-leaks --reporter {reporter}",
            "mocha --check-leaks test/a.js --reporter {reporter}",
        ),
        ({"test": "borp"}, "npm test -- --reporter tap", "borp test/a.js --reporter tap"),
        ({"test": "make check"}, "npm test", "make check"),
    ],
)
def test_the_runner_reports_each_test_wherever_it_stands(tmp_path, scripts, whole, experiment):
    plan = Plan(test_files=frozenset({"test/a.js"}))
    assert commands(tmp_path, scripts, plan) == [whole, experiment]


def test_each_of_several_runners_reports_and_stops_no_later_one(tmp_path):
    plan = Plan(test_files=frozenset({"test/a.js"}))
    both = (
        "{ jest unit --json --outputFile={report}.0 || failed=$?; }"
        " && jest web --json --outputFile={report} && return ${failed:-0}"
    )
    assert commands(tmp_path, {"test": "jest unit && jest web"}, plan) == [both, both]


@pytest.mark.parametrize(
    "scripts", [{"test:unit": "node --test a"}, {"test:unit": "jest a", "test:api": "jest b"}]
)
def test_no_script_stands_for_the_suite_if_it_may_be_only_a_part(scripts):
    assert script_for_tests(scripts) == "test"


def test_jest_is_given_a_routes_folder_as_a_pattern_that_matches_it(tmp_path):
    path = "app/(shop)/[id]/a.test.js"
    write(tmp_path, {path: ""})
    _, experiment = commands(tmp_path, {"test": "jest"}, Plan.only([f"{path}::shows"]))
    assert re.fullmatch(shlex.split(experiment)[1], path)


TEST = """\
const assert = require("node:assert");
const { it } = require("node:test");
const { total } = require("../total.js");
it("adds up", () => assert.equal(total(200), 2));
"""
COUNTS_ITS_RUNS = """\
const folder = require("path").dirname(process.env.KOURAI_PLAN);
require("node:test").it("counts", () => require("fs").appendFileSync(folder + "/../count", "x"));
"""
TEST_FILE = "test/total.test.js"
FIX = [
    ("total.js", "floor", "round"),
    (TEST_FILE, 'it("rounds up", () => assert.equal(total(199), 2));'),
]
# Node's own runner has no such mark, so a test file brings one like Vitest's.
FAILS = "it.fails = (name, body) => it(name, () => assert.throws(body));\n"


def make_shop(root, scripts, test=TEST):
    files = {
        "package.json": json.dumps({"scripts": scripts}),
        "total.js": "exports.total = (cents) => Math.floor(cents / 100);\n",
        "test/total.test.js": test,
        "test/other.test.js": COUNTS_ITS_RUNS,
    }
    return make_repo(root, files)


@needs_npm
@pytest.mark.slow
async def test_a_new_test_that_is_marked_as_failing_leaves_the_work_unfinished(tmp_path):
    root = make_shop(tmp_path / "p", {"test": f"node --test {TEST_FILE}"}, TEST + FAILS)
    hard_half = (TEST_FILE, '\nit.fails("refunds", () => assert.equal(total(-150), -2));\n')
    proof = await prove_without_faults(root, [*FIX, hard_half], "fix")
    assert proof.reasons == ("the new refunds is marked as failing",)


@needs_npm
@pytest.mark.slow
async def test_an_old_known_failure_may_get_another_title(tmp_path):
    known = 'it.fails("refunds", () => assert.equal(total(-150), -1));\n'
    root = make_shop(tmp_path / "p", {"test": f"node --test {TEST_FILE}"}, TEST + FAILS + known)
    proof = await prove(root, [(TEST_FILE, '"refunds"', '"rounds refunds"')], "tests")
    assert proof.reasons == ()


@needs_npm
@pytest.mark.slow
async def test_a_test_that_the_old_script_never_reached_is_no_new_failure(tmp_path):
    root = make_shop(tmp_path / "p", {"test": "sh check.sh"}, TEST.replace(", 2)", ", 3)"))
    write(root, {"check.sh": "exit 1\n"})
    mend = ("check.sh", "exit 1", f"node --test --test-reporter=tap {TEST_FILE}")
    proof = await prove_without_faults(root, [mend], "fix")
    assert proof.verdict == "unproven" and "unfinished" in proof.causes


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize(
    ("lead", "options"), [("eslint . && ", '"--expose-gc"'), ("", '--expose-gc --title "a b"')]
)
async def test_the_options_in_npmrc_apply_with_npm_or_without(tmp_path, lead, options):
    script = f"{lead}node --test {TEST_FILE}"
    root = make_shop(tmp_path / "p", {"test": script}, TEST + "gc();\n")
    write(root, {".npmrc": f"fund=false\r\nnode-options={options}\r\n"})
    assert (await prove_without_faults(root, FIX, "fix")).reasons == ()


@needs_npm
@pytest.mark.slow
async def test_probes_are_heard_although_a_test_guards_the_prototype_of_objects(tmp_path):
    guard = (
        'Object.defineProperty(Object.prototype, "guard", '
        "{ configurable: true, enumerable: true, get() { throw new Error(); } });\n"
    )
    test = (
        f'const {{ total }} = require("../total.js");\n{guard}'
        "const found = total(200);\ndelete Object.prototype.guard;\n"
        'require("node:test").it("adds", () => require("assert").equal(found, 2));\n'
    )
    root = make_shop(tmp_path / "p", {"test": f"node --test {TEST_FILE}"}, test)
    proof = await prove_without_faults(root, [("total.js", "cents / 100", "cents * 0.01")], None)
    assert proof.coverage == 1


@needs_npm
@pytest.mark.slow
@pytest.mark.thorough
async def test_experiments_leave_out_the_files_without_their_tests(tmp_path, home):
    proof = await prove(make_shop(tmp_path / "p", {"test": "node --test test/*.js"}), FIX, "fix")
    assert (proof.verdict, proof.faults_tried > 0) == ("proven", True)
    [count] = home.glob("**/trial-scratch/count")
    assert count.read_text() == "xx"  # before and after


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize(
    ("edits", "verdict"),
    [
        (FIX, "proven"),
        pytest.param(
            [*FIX, ("package.json", '"build"', '"compile"')], "proven", marks=pytest.mark.thorough
        ),
        pytest.param([("total.js", "100", "10")], "failed", marks=pytest.mark.thorough),
    ],
)
async def test_tests_that_import_an_ignored_build_get_one_of_each_version(tmp_path, edits, verdict):
    scripts = {"test": "node --test", "build": "mkdir -p dist && cp total.js dist"}
    root = make_shop(tmp_path / "p", scripts, TEST.replace("../total", "../dist/total"))
    write(root, {".git/info/exclude": "dist\n", "dist/total.js": "exports.total = () => 2;\n"})
    proof = await prove_without_faults(root, edits, "fix")
    assert proof.verdict == verdict, proof.reasons


@needs_npm
@pytest.mark.slow
async def test_lint_in_the_test_script_is_judged_as_lint(tmp_path):
    scripts = {"test": "npm run lint && node --test", "lint": "! grep -Hn round total.js"}
    settings = Settings(proof=ProofSettings(fault_seconds=0, examples=False))
    proof = await prove(make_shop(tmp_path / "p", scripts), FIX, "fix", settings)
    assert (proof.verdict, proof.causes) == ("unproven", ("lint",))
    assert line(proof, "Tests").summary == "3 passed (before: 2 passed)"


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize(("word", "causes"), [("cents", ()), ("Math.round", ("lint",))])
@pytest.mark.thorough
async def test_an_old_finding_of_a_linter_in_the_test_script_stops_no_test(tmp_path, word, causes):
    root = make_shop(tmp_path / "p", {"test": "wordlint && node --test"})
    write(root, {".git/info/exclude": "node_modules\n"})
    linter = root / "node_modules/.bin/wordlint"
    linter.parent.mkdir(parents=True)
    linter.write_text(f"#!/bin/sh\ngrep -Hno {word} total.js | sed 's/:1:/:1: no /'\nexit 1\n")
    linter.chmod(0o755)
    proof = await prove_without_faults(root, FIX, "fix")
    assert (proof.causes, len(proof.witnesses)) == (causes, 1)


@needs_npm
@pytest.mark.slow
async def test_an_old_skip_is_not_taken_for_new_once_the_build_is_mended(tmp_path):
    root = make_shop(tmp_path / "p", {"test": "grep -q round total.js && node --test"})
    write(root, {"test/other.test.js": 'require("node:test").it.skip("later", () => {});\n'})
    proof = await prove_without_faults(root, FIX, "fix")
    assert line(proof, "Tests").objections == ()


@needs_npm
@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize(("cents", "causes"), [(0, ()), (1, ("weak_tests",))])
async def test_a_new_test_can_vouch_for_a_branch_that_a_refactor_removes(tmp_path, cents, causes):
    needless = "  if (!cents) {\n    return 0;\n  }\n"
    code = f"exports.total = (cents) => {{\n{needless}  return Math.floor(cents / 100);\n}};\n"
    root = make_shop(tmp_path / "p", {"test": "node --test"})
    write(root, {"total.js": code})
    new_test = f'it("is free", () => assert.equal(total({cents}), 0));'
    edits = [("total.js", needless, ""), (TEST_FILE, new_test)]
    assert (await prove_without_faults(root, edits, "refactor")).causes == causes


@needs_npm
@pytest.mark.slow
@pytest.mark.thorough
async def test_an_old_failure_whose_title_holds_the_time_is_no_new_one(tmp_path):
    root = make_shop(tmp_path / "p", {"test": "node --test"})
    failing = 'require("node:test").it(`at ${Date.now()}`, () => null.x);\n'
    write(root, {"test/other.test.js": failing})
    proof = await prove_without_faults(root, FIX, "fix")
    assert (proof.newly_failing, len(proof.still_failing), proof.causes) == ((), 1, ())


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize(
    ("is_met", "verdict"),
    [("false", "proven"), ("grep -q floor total.js", "failed")],
    ids=["missed before too", "newly missed"],
)
@pytest.mark.thorough
async def test_only_a_bar_for_coverage_that_the_change_misses_counts(tmp_path, is_met, verdict):
    said = "ERROR: Coverage for lines (85%) does not meet global threshold (100%)"
    root = make_shop(tmp_path / "p", {"test": "node --test && sh bar.sh"})
    write(root, {"bar.sh": f"{is_met} || ! echo '{said}'\n"})
    proof = await prove_without_faults(root, FIX, "fix")
    assert proof.verdict == verdict
    assert (said in " ".join(proof.reasons)) == (verdict == "failed")


@pytest.mark.parametrize(("ending", "is_a_crash"), [("TypeError: no abort", True), ("1..1", False)])
def test_a_bar_for_coverage_hides_no_crash_of_tape(tmp_path, ending, is_a_crash):
    said = f"TAP version 13\n# adds\nok 1 equal\n{ending}\n"
    said += "ERROR: Coverage for lines (85%) does not meet global threshold (100%)\n"
    workspace = SimpleNamespace(root=tmp_path, cwd=tmp_path)
    runner = NodeRunner(tmp_path, "npm test", "JavaScript")
    run = runner.read(Finished(1, said), workspace, tmp_path)
    assert ("TypeError" in run.problem, bool(run.missed_coverage)) == (is_a_crash, not is_a_crash)


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize(
    ("holds", "had_a_failure", "causes"),
    [
        pytest.param("false", False, (), id="failed before too"),
        pytest.param(
            "false", True, ("environment",), id="not reached before", marks=pytest.mark.thorough
        ),
        pytest.param(
            'grep -q floor total.js && test "$npm_lifecycle_event"',
            False,
            ("tests_fail",),
            id="new",
        ),
    ],
)
async def test_a_step_after_the_tests_is_blamed_on_the_change_only_if_it_passed_before(
    tmp_path, holds, had_a_failure, causes
):
    root = make_shop(tmp_path / "p", {"test": "node --test test/total.test.js && sh types.sh"})
    write(root, {"types.sh": f"{holds} || ! echo 'a.ts: error TS1'\n"})
    witness = 'it("gives no error: rounds up", () => assert.equal(total(199), 2));\n'
    if had_a_failure:
        write(root, {"test/total.test.js": TEST + witness})
    edits = [FIX[0]] if had_a_failure else [FIX[0], ("test/total.test.js", witness)]
    proof = await prove_without_faults(root, edits, "fix")
    assert proof.causes == causes
    said = " ".join((*proof.reasons, *proof.lines[0].details))
    assert "`sh types.sh` failed after the tests: a.ts: error TS1" in said


@needs_npm
@pytest.mark.slow
@pytest.mark.thorough
async def test_a_later_step_that_was_never_installed_is_an_old_failure(tmp_path):
    root = make_shop(tmp_path / "p", {"test": "node --test test/total.test.js && absent-checker"})
    proof = await prove_without_faults(root, FIX, "fix")
    assert proof.verdict == "proven"
    assert "absent-checker: not found" in proof.lines[0].details[-1].replace("command ", "")


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize(
    ("wanted", "causes"),
    [("string", ()), pytest.param("total", ("no_witness",), marks=pytest.mark.thorough)],
)
async def test_a_later_step_is_the_witness_of_a_fix_to_types(tmp_path, wanted, causes):
    root = make_shop(tmp_path / "p", {"test": "node --test test/total.test.js && sh types.sh"})
    files = {"total.d.ts": "export const total: number;\n", "test/wanted.txt": "export\n"}
    write(root, files | {"types.sh": "grep -qf test/wanted.txt total.d.ts\n"})
    edits = [("total.d.ts", "number", "string"), ("test/wanted.txt", "export", wanted)]
    assert (await prove_without_faults(root, edits, "fix")).causes == causes


def ended_at(*sections):
    return failure_in("ok 1" + "".join(f"\nAfter the tests: {each}" for each in sections))


@pytest.mark.parametrize(
    ("sections", "is_old"),
    [
        (("size", "tsc\na.ts(9,2): error TS1: no name"), True),
        (("size", "tsc\na.ts(1,2): error TS1: no name\nb.ts(1,1): error TS1: no name"), False),
        (("size\na.ts(1,2): error TS1: no name",), False),
    ],
)
def test_a_later_failure_is_old_only_in_the_same_step_with_the_same_errors(sections, is_old):
    old = ended_at("size\nerror: none", "tsc\na.ts(1,2): error TS1: no name")
    assert old.passed == ("size",)
    assert ended_at(*sections).repeats(old) == is_old


def test_a_later_step_that_speaks_of_no_error_is_compared_by_all_that_it_prints():
    old = ended_at("size\na.js is 12 kB too large")
    assert ended_at("size\na.js is 13 kB too large").repeats(old)
    assert not ended_at("size\nb.js is missing").repeats(old)
    assert not ended_at("size\n").repeats(old)


def test_a_later_failure_is_old_whatever_its_temporary_files_and_hashes():
    said = "pack\nerror: /tmp/kourai-tmp/{}/a.tgz has the sum {}".format
    assert ended_at(said("qWx", "ab12fe0")).repeats(ended_at(said("zRt", "0c9ddde")))


@pytest.mark.parametrize(
    ("script", "begins"),
    [("c8 --exclude build -r text mocha", "mocha "), ("c8 -r text runner", "c8 -r text runner")],
)
def test_no_value_of_an_option_of_c8_is_taken_for_the_runner(tmp_path, script, begins):
    _, experiment = commands(tmp_path, {"test": script}, Plan())
    assert experiment.startswith(begins)


def test_a_later_step_knows_the_files_that_it_names():
    late = ended_at("node ./checks/api.js --strict")
    assert late.runs_one_of(["packages/a/checks/api.js"])
    assert not late.runs_one_of(["api.js", "prechecks/api.js"])


def test_steps_that_run_without_npm_get_its_variables():
    manifest = {"name": "a", "version": "1.0.0", "main": "a.js", "config": {"limit": {"kb": 5}}}
    assert variables_of_npm(json.dumps(manifest).encode()) == {
        "npm_lifecycle_event": "test",
        "npm_package_name": "a",
        "npm_package_version": "1.0.0",
        "npm_package_config_limit_kb": "5",
    }
    assert variables_of_npm(b"null") == variables_of_npm(b"") == {}


TABLE = """\
for (const [cents, want] of [[200, 2], [199, 2]]) {
  it(`${cents} cents`, () => assert.equal(total(cents), want));
}
"""
HONEST = {
    "a test becomes a table": [FIX[0], ("test/total.test.js", TEST.splitlines()[-1], TABLE)],
    "a module moves": [
        ("total.js", None),
        ("src/total.js", "exports.total = (cents) => Math.floor(cents / 100);\n"),
        ("test/total.test.js", "../total.js", "../src/total.js"),
    ],
}


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize("name", HONEST)
async def test_an_old_test_is_followed_to_its_new_form(tmp_path, name):
    settings = Settings(proof=ProofSettings(fault_seconds=0, examples=False))
    proof = await prove(make_shop(tmp_path / "p", {}), HONEST[name], None, settings)
    assert proof.verdict == "proven", proof.reasons


WRAPPER = """\
const { execFileSync } = require("child_process");
for (const tool of ["prettier", "mocha"]) {
  execFileSync(process.execPath, [`${__dirname}/${tool}.js`], { stdio: "inherit" });
}
"""
# These stand in for the programs: one refuses any planted fault, the other reports if asked to.
PRETTIER = 'if (/101|\\*|undefined/.test(require("fs").readFileSync("total.js"))) process.exit(1);'
MOCHA = """\
const passes = require("../total.js").total(0) === 0;
if (process.argv.includes("--reporter")) {
  console.log(`${passes ? "" : "not "}ok 1 zero\\nok 2 other`);
}
"""


@needs_npm
@pytest.mark.slow
@pytest.mark.thorough
async def test_a_runner_behind_a_wrapper_reports_and_no_formatter_catches_a_fault(tmp_path):
    files = {
        "package.json": '{"scripts": {"test": "node tools/all.js"}}',
        "total.js": "exports.total = (cents) => cents;\n",
        "tools/all.js": WRAPPER,
        "tools/prettier.js": PRETTIER,
        "tools/mocha.js": MOCHA,
    }
    edits = [("total.js", "=> cents", "=> cents / 100")]
    settings = Settings(proof=ProofSettings(examples=False))
    proof = await prove(make_repo(tmp_path / "p", files), edits, "refactor", settings)
    assert line(proof, "Tests").summary == "2 passed (before: 2 passed)"
    assert proof.faults_tried > proof.faults_caught == 0


# It picks a reporter of its own, and only works with an option that experiments leave out.
AROUND_NODES_RUNNER = """\
if (process.argv[2] !== "--coverage") process.exit(2);
const words = ["--test", "--test-reporter", "spec"];
process.exit(require("child_process").spawnSync("node", words, { stdio: "inherit" }).status);
"""


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize(("is_a_witness", "causes"), [(True, ()), (False, ("no_witness",))])
async def test_a_script_that_breaks_when_shortened_is_run_as_it_stands(
    tmp_path, is_a_witness, causes
):
    root = make_shop(tmp_path / "p", {"test": "node tool.js --coverage"})
    write(root, {"tool.js": AROUND_NODES_RUNNER})
    cents = 199 if is_a_witness else 200
    edits = [FIX[0], (TEST_FILE, f'it("rounds", () => assert.equal(total({cents}), 2));\n')]
    proof = await prove_without_faults(root, edits, "fix")
    assert line(proof, "Tests").summary == "3 passed (before: 2 passed)"
    assert (proof.causes, proof.coverage) == (causes, 1)


# It stands in for Jest, which reports if asked to.
JEST = """\
exports.run = (words) => {
  const file = words.find((word) => word.startsWith("--outputFile=")).split("=")[1];
  const assertionResults = ["one", "two"].map((fullName) => ({ fullName, status: "passed" }));
  const testResults = [{ name: "a.test.js", assertionResults }];
  require("fs").writeFileSync(file, JSON.stringify({ testResults }));
};
"""


@needs_npm
@pytest.mark.slow
async def test_a_wrapper_that_runs_jest_within_itself_reports_each_test(tmp_path):
    root = make_shop(tmp_path / "p", {"test": "node tool.js"})
    write(root, {"tool.js": 'require("jest").run([]);\n', "node_modules/jest/index.js": JEST})
    write(root, {".git/info/exclude": "node_modules\n"})
    proof = await prove_without_faults(root, [("README.md", "# Shop\n")], "docs")
    assert line(proof, "Tests").summary == "2 passed (before: 2 passed)"


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize(("rows", "causes"), [("[199]", ()), ("[]", ("weak_tests",))])
@pytest.mark.thorough
async def test_a_check_in_a_loop_over_nothing_is_weak(tmp_path, rows, causes):
    test = f'it("each", () => {{\n  for (const n of {rows}) assert.equal(total(n), 2);\n}});\n'
    settings = Settings(proof=ProofSettings(fault_seconds=0, examples=False))
    edits = [*FIX, ("test/total.test.js", test)]
    assert (await prove(make_shop(tmp_path / "p", {}), edits, "fix", settings)).causes == causes


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize(("handler", "causes"), [("", ()), (".catch(() => {})", ("weak_tests",))])
@pytest.mark.thorough
async def test_a_check_in_a_callback_must_be_able_to_fail_its_test(tmp_path, handler, causes):
    test = f'it("later", () => Promise.resolve(2).then((n) => assert.equal(n, 2)){handler});\n'
    settings = Settings(proof=ProofSettings(fault_seconds=0, examples=False))
    edits = [*FIX, ("test/total.test.js", test)]
    assert (await prove(make_shop(tmp_path / "p", {}), edits, "fix", settings)).causes == causes


# As AVA does, it puts a file's name before its tests' titles unless that file is run alone.
PREFIXING_RUNNER = """\
const prefix = process.argv.length > 2 ? "" : "total > ";
globalThis.test = (title, holds) => console.log(`${holds() ? "" : "not "}ok 1 ${prefix}${title}`);
require("./test/total.js");
"""


@needs_npm
@pytest.mark.slow
async def test_a_file_is_not_run_alone_if_that_renames_its_tests(tmp_path):
    files = {
        "package.json": '{"scripts": {"test": "node tap.js"}}',
        "tap.js": PREFIXING_RUNNER,
        "total.js": "exports.total = (cents) => Math.floor(cents / 100);\n",
        "test/total.js": 'const { total } = require("../total.js");\ntest("a", () => true);\n',
    }
    edits = [FIX[0], ("test/total.js", 'test("rounds up", () => total(199) === 2);')]
    settings = Settings(proof=ProofSettings(fault_seconds=0, examples=False))
    proof = await prove(make_repo(tmp_path / "p", files), edits, "fix", settings)
    assert proof.witnesses == ("tests::total > rounds up",)


def test_no_variable_about_colour_is_set_for_tests_that_may_be_about_colour(tmp_path):
    workspace = SimpleNamespace(root=tmp_path, cwd=tmp_path, scratch=tmp_path, env={})
    write(tmp_path, {"package.json": '{"scripts": {"test": "mocha"}}'})
    runner = find_runner(find_package(tmp_path, tmp_path), tmp_path, Settings())
    assert "NO_COLOR" not in runner.invocation(Plan(), workspace, tmp_path).env


RUNS = """\
const folder = require("path").dirname(process.env.KOURAI_PLAN);
require("fs").appendFileSync(folder + "/../runs", "x");
"""


@needs_npm
@pytest.mark.slow
async def test_one_run_repeats_the_witness_and_gives_coverage_and_examples(tmp_path, home):
    shop = make_shop(tmp_path / "p", {"test": "node --test test/*.js"})
    write(shop, {"test/total.test.js": TEST + RUNS})
    proof = await prove(shop, FIX, "fix", Settings(proof=ProofSettings(fault_seconds=0)))
    assert (proof.verdict, proof.coverage) == ("proven", 1)
    assert "total(199): 1 → 2" in line(proof, "Examples").details
    [runs] = home.glob("**/trial-scratch/runs")
    # Before, after, alone to find its file, twice on the old code, and once more on the new.
    assert runs.read_text() == "x" * 6


@needs_npm
@pytest.mark.slow
@pytest.mark.thorough
async def test_coverage_is_measured_although_recording_disturbs_a_test(tmp_path):
    counts_parameters = 'it("takes one", () => assert.equal(total.length, 1));'
    edits = [*FIX, ("test/total.test.js", counts_parameters)]
    settings = Settings(proof=ProofSettings(fault_seconds=0))
    proof = await prove(make_shop(tmp_path / "p", {}), edits, "fix", settings)
    assert (proof.verdict, proof.coverage) == ("proven", 1)


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize(("check", "tried"), [("equal(total(199), 2)", 2), ("ok(total.two)", 4)])
@pytest.mark.thorough
async def test_faults_stop_at_two_only_once_one_is_caught(tmp_path, check, tried):
    body = "{\n  total.two = true;\n  return Math.floor((cents + 100 - 50) / 100 * 1);\n}"
    code = f"function total(cents) {body}\nexports.total = total;\n"
    shop = make_shop(tmp_path / "p", {})
    write(shop, {"test/total.test.js": TEST.rpartition("it(")[0] + 'it("runs", () => total(1));'})
    edits = [("total.js", None), ("total.js", code)]
    edits.append(("test/total.test.js", f'it("new", () => assert.{check});'))
    proof = await prove(shop, edits, "fix", Settings(proof=ProofSettings(examples=False)))
    assert proof.faults_tried == tried


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize(("tested", "is_proven"), [("total.js", True), ("dist/all.js", False)])
@pytest.mark.thorough
async def test_a_rebuilt_bundle_bars_nothing_and_makes_no_witness(tmp_path, tested, is_proven):
    shop = make_shop(tmp_path / "p", {})
    bundle = (shop / "total.js").read_text()
    write(shop, {"dist/all.js": bundle, "test/total.test.js": TEST.replace("total.js", tested)})
    edits = [*FIX, ("dist/all.js", "floor", "round")]
    proof = await prove(shop, edits, "fix", Settings(proof=ProofSettings(examples=False)))
    assert (proof.verdict == "proven", bool(proof.witnesses)) == (is_proven, is_proven)


@needs_npm
@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize(("error", "causes"), [("RangError", ("weak_tests",)), ("RangeError", ())])
async def test_a_check_for_any_error_is_not_met_by_a_slip(tmp_path, error, causes):
    guarded = f"{{\n  if (cents < 0) throw new {error}();\n  return Math.floor(cents / 100);\n}}"
    edits = [
        ("total.js", "Math.floor(cents / 100)", guarded),
        ("test/total.test.js", 'it("refuses", () => {\n  assert.throws(() => total(-1));\n});'),
    ]
    root = make_shop(tmp_path / "p", {"test": "node --test test/*.js"})
    assert (await prove_without_faults(root, edits, "fix")).causes == causes


# It stands in for Mocha, with a test that replaces standard output.
EMITS = """\
const runner = new (require("events"))();
new (require(process.argv[1]))(runner);
const titled = (title) => ({ fullTitle: () => title });
process.stdout.write = () => {};
runner.emit("pass", titled("logs #1"));
runner.emit("pending", titled("waits"));
runner.emit("fail", titled("adds"), { message: "no", expected: { a: [1] }, actual: { a: [2] } });
"""


@needs_npm
def test_mocha_reports_past_a_test_that_replaces_standard_output():
    reporter = Path(tap.__file__).with_name("mocha_reporter.cjs")
    passed, waiting, failed = tap.cases(check_output(["node", "-e", EMITS, reporter], text=True))
    assert (passed.id, passed.status, waiting.status) == ("tests::logs 1", "passed", "skipped")
    assert old_and_new(failed.detail) == "{ a: [ 1 ] } → { a: [ 2 ] }"
