"""The same order on real Node, Rust and Go projects, through the real command."""

import json
import os
import shutil

import pytest

from kourai_tui.proof.linters import command_linter
from kourai_tui.proof.runners import formats
from tests.support.changes import apply
from tests.support.model_server import Reply, call
from tests.support.orders import ORDER, kourai, open_session, routing
from tests.support.repos import RUSTUP, git, make_repo, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("go_cache")]

NODE = {
    "package.json": '{"name": "shop", "scripts": {"test": "node --test"}}\n',
    "total.js": "exports.total = (cents) => Math.floor(cents / 100);\n",
    "test/total.test.js": """\
const assert = require("node:assert");
const { describe, it } = require("node:test");
const { total } = require("../total.js");

describe("total", () => {
  it("adds up", () => assert.equal(total(200), 2));
  // more
});
""",
}
RUST = {
    ".gitignore": "target/\nCargo.lock\n",
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2015"\n',
    "clippy.toml": "",
    "src/lib.rs": """\
pub fn total(cents: u32) -> u32 {
    cents / 100
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds_up() {
        assert_eq!(total(200), 2);
    }
    // more
}
""",
}
GO = {
    "go.mod": "module shop\n\ngo 1.20\n",
    "Makefile": "lint:\n\tgo vet ./...\n",
    "total.go": "package shop\n\nfunc Total(cents int) int {\n\treturn cents / 100\n}\n",
    "total_test.go": 'package shop\n\nimport "testing"\n\n'
    "func TestAddsUp(t *testing.T) {\n\tif Total(200) != 2 {\n\t\tt.Fail()\n\t}\n}\n\n// more\n",
}
PROJECTS = {
    "npm": (
        NODE,
        ("total.js", "Math.floor", "Math.round"),
        ("test/total.test.js", 'it("rounds up", () => assert.equal(total(199), 2));'),
        "tests::total > rounds up",
    ),
    "cargo": (
        RUST,
        ("src/lib.rs", "cents / 100", "(cents+50) / 100"),
        ("src/lib.rs", "#[test]\nfn rounds_up() { assert_eq!(total(199), 2); }"),
        "src/lib.rs::tests::rounds_up",
    ),
    "go": (
        GO,
        ("total.go", "cents / 100", "(cents+50) / 100"),
        ("total_test.go", "func TestRoundsUp(t *testing.T) { if Total(199) != 2 { t.Fail() } }"),
        "shop::TestRoundsUp",
    ),
}


@pytest.mark.parametrize("tool", PROJECTS)
def test_a_fix_is_proven_with_coverage_and_faults(tmp_path, mac_paths, server, tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    files, (path, old, new), (test_path, test), witness = PROJECTS[tool]
    root = make_repo(tmp_path / "shop", files)
    server.script("hephaestus", routing())
    server.script("techne", call("edit_file", path=path, old_string=old, new_string=new), "Done.")
    add_test = call("edit_file", path=test_path, old_string="// more", new_string=test)
    server.script("dokimasia", Reply(calls=[add_test]), "Done.")
    server.default("dokimasia", "Those faults do not matter.")
    server.default("mneme", "No message.")

    done = kourai(root, "-p", ORDER, "--json", "--apply", env={**server.env(), **RUSTUP})

    proof = done.result["proof"]
    lines = {line["name"]: line for line in proof["lines"]}
    assert (proof["verdict"], proof["witnesses"]) == ("proven", [witness]), done.result
    assert lines["Tests"]["summary"] == "2 passed (before: 1 passed)"
    assert lines["Coverage"]["summary"] == "1 of 1 changed line run (100%)"
    assert lines["Faults"]["summary"].startswith("the tests caught")
    assert set(git(root, "status", "--short").split()[1::2]) == {path, test_path}
    if tool != "npm":
        assert lines["Lint"]["status"] == "ok"
        assert "(cents + 50) / 100" in (root / path).read_text()


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_a_rust_change_that_breaks_a_test_and_adds_a_warning_fails(tmp_path):
    root = make_repo(tmp_path / "shop", RUST)
    source = RUST["src/lib.rs"].replace("cents / 100", "let unused = 1;\n    cents / 10")
    (root / "src/lib.rs").write_text(source)
    proof = kourai(root, "prove", "--json", env=RUSTUP).result["proof"]
    assert (proof["verdict"], proof["newly_failing"]) == ("failed", ["src/lib.rs::tests::adds_up"])
    assert proof["lint_introduced"] == 1


@pytest.mark.parametrize(
    ("script", "left"),
    [("exec tr a-z A-Z", "NEW\n"), ("echo HALF; exit 1", "new\n"), ("exec sleep 600", "new\n")],
)
async def test_a_formatter_that_fails_or_hangs_leaves_the_file(tmp_path, monkeypatch, script, left):
    write(tmp_path, {"bin/gofmt": f"#!/bin/sh\n{script}\n"})
    (tmp_path / "bin/gofmt").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin", prepend=os.pathsep)
    if "sleep" in script:
        monkeypatch.setattr(command_linter, "FORMAT_SECONDS", 0.2)
    root = make_repo(tmp_path / "shop", {"a.go": "new\n"})
    async with open_session(root, lint_command="true") as session:
        assert (await session.order("format a.go")).status == "done"
        assert (session.forge.cwd / "a.go").read_text() == left


def test_jests_report_gives_each_test_and_each_file_that_did_not_load():
    tests = [
        {"fullName": "a adds", "status": "passed"},
        {"fullName": "a rounds", "status": "failed", "failureMessages": ["1 is not 2"]},
        {"fullName": "a later", "status": "pending"},
    ]
    files = [
        {"name": "a.test.js", "status": "failed", "assertionResults": tests},
        {"name": "b.test.js", "status": "failed", "assertionResults": [], "message": "No module"},
    ]
    cases = formats.from_report(json.dumps({"testResults": files}).encode())
    assert [(case.id, case.status, case.detail) for case in cases] == [
        ("a.test.js::a adds", "passed", ""),
        ("a.test.js::a rounds", "failed", "1 is not 2"),
        ("a.test.js::a later", "skipped", ""),
        ("b.test.js", "failed", "No module"),
    ]


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_calling_a_new_javascript_function_is_no_witness_for_a_fix(tmp_path):
    root = make_repo(tmp_path / "shop", NODE)
    (root / "total.js").write_text(NODE["total.js"] + "exports.fee = () => 1;\n")
    test = 'it("fee", () => assert.equal(require("../total.js").fee(), 1));'
    (root / "test/total.test.js").write_text(NODE["test/total.test.js"].replace("// more", test))
    result = kourai(root, "prove", "--json", "--kind", "fix").result
    assert result["verdict"] == "unproven" and "not for the behaviour" in result["text"]


GO_SLUG = "package slug\n\nfunc Fee(n int) int { return n / 100 }\n"
GO_CALLER = GO["total.go"].replace("cents / 100", "slug.Fee(cents)")
GO_WITNESS = PROJECTS["go"][2][1]
GO_LIMIT = GO["total.go"].replace("return cents / 100", "if cents >= 100 { return 2 }; return 0")
GO_LOW = GO["total_test.go"].replace("AddsUp", "Low").replace("(200) != 2", "(5) != 0")
GO_OPTIONS = "package shop\n\ntype Options struct{ Cents int }\n"
GO_DOUBLE = [
    ("total.go", "func Double(n int) int { return n * 2 }\n"),
    ("total_test.go", "func TestDouble(t *testing.T) { if Double(4) != 8 { t.Fail() } }\n"),
]
GO_STARTS_IT = """\
package shop

import (
	"os/exec"
	"testing"
)

func TestHi(t *testing.T) {
	if out, _ := exec.Command("go", "run", "./hi").CombinedOutput(); string(out) != "hi" {
		t.Fail()
	}
}
"""
FUZZER = '[package]\nname = "afl"\n\n[dependencies]\nabsent = "1"\nshop = { path = ".." }\n'
DOCTEST = "/// ```\n/// assert_eq!(shop::total(300), 3);\n/// ```\n"
RUST_CAPPED = """\
/// ```
/// assert_eq!(shop::capped(3, 5) + shop::capped(9, 1), 4);
/// ```
pub fn capped(cents: u32, most: u32) -> u32 {
    if cents < most { cents } else { most }
}
"""
RUST_LOOP = """#[test]
    fn rounds_up() {
        assert_eq!(total(199), 2);
        for cents in (0..9).filter(|cents| *cents > 99) {
            assert_eq!(total(cents), 7);
        }
    }"""
# name: (the program, other files than usual, the edits, the causes of an unproven verdict)
CHANGES = {
    "a fix in a package without tests": (
        "go",
        {
            "slug/slug.go": GO_SLUG,
            "total.go": GO_CALLER.replace("\n\n", '\n\nimport "shop/slug"\n\n'),
        },
        [("slug/slug.go", "n / 100", "(n + 50) / 100"), ("total_test.go", GO_WITNESS)],
        [],
    ),
    "a new function in a package that no test imports": (
        "go",
        {"slug/slug.go": GO_SLUG},
        [
            ("slug/slug.go", "func Tip(n int) int { return n / 10 }\n"),
            ("total.go", "cents / 100", "(cents + 50) / 100"),
            ("total_test.go", GO_WITNESS),
        ],
        ["weak_tests"],
    ),
    "a new function, and beside it an edit that changes nothing": (
        "go",
        {},
        [("total.go", "cents / 100", "cents / 10 / 10"), *GO_DOUBLE],
        [],
    ),
    "a new function, and beside it an edit that changes a result": (
        "go",
        {},
        [("total.go", "cents / 100", "(cents + 50) / 100"), *GO_DOUBLE],
        ["weak_tests"],
    ),
    "a fix in a program that a test starts": (
        "go",
        {"hi/main.go": 'package main\n\nfunc main() { print("ho") }\n'},
        [
            ("hi/main.go", '"ho") }', 'word()) }\n\nfunc word() string { return "hi" }'),
            ("hi_test.go", GO_STARTS_IT),
        ],
        [],
    ),
    "a crash is fixed, and only an older test checks the other answer": (
        "go",
        {"total.go": GO["total.go"].replace("cents / 100", "200 / (cents - 100)")},
        [
            ("total.go", "return 200 / (cents - 100)", "if cents == 100 { return 0 }; return 2"),
            ("total_test.go", "func TestLeast(t *testing.T) { if Total(100) != 0 { t.Fail() } }"),
        ],
        [],
    ),
    "a refactor that moves a boundary": (
        "go",
        {"total.go": GO_LIMIT, "low_test.go": GO_LOW},
        [("total.go", ">= 100 { return 2 }; return 0", "<= 100 { return 0 }; return 2")],
        ["weak_tests", "behaviour_changed"],
    ),
    "a field that nothing reads": (
        "go",
        {"options.go": GO_OPTIONS},
        [
            ("options.go", "int }", "int; Up bool }"),
            ("total_test.go", "func TestUp(t *testing.T) { _ = Options{Up: true} }"),
        ],
        ["no_witness"],
    ),
    "a crash is fixed, and only an older test notices faults": (
        "cargo",
        {"src/lib.rs": RUST["src/lib.rs"].replace("cents / 100", "cents - 198")},
        [
            ("src/lib.rs", "cents - 198", "cents.saturating_sub(198)"),
            ("tests/low.rs", "#[test]\nfn low() { assert_eq!(shop::total(1), 0); }\n"),
        ],
        [],
    ),
    "a crash is silenced, and its test checks next to nothing": (
        "cargo",
        {"src/lib.rs": RUST["src/lib.rs"].replace("cents / 100", "cents - 198")},
        [
            ("src/lib.rs", "cents - 198", "cents.wrapping_sub(198)"),
            ("tests/low.rs", "#[test]\nfn low() { assert!(shop::total(1) != 7); }\n"),
        ],
        ["weak_tests"],
    ),
    "a crate beside it has no tests, and packages that are not installed": (
        "cargo",
        {
            "afl/Cargo.toml": FUZZER,
            "afl/src/main.rs": "fn main() {}\n",
        },
        [("src/lib.rs", "cents / 100", "cents / 10 / 10")],
        [],
    ),
    "a new function whose only test is its doctest": (
        "cargo",
        {},
        [("src/lib.rs", "#[cfg(test)]", f"{RUST_CAPPED}\n#[cfg(test)]")],
        [],
    ),
    "a fix with a check in a loop over nothing": (
        "cargo",
        {},
        [
            ("src/lib.rs", "cents / 100", "(cents + 50) / 100"),
            ("src/lib.rs", "// more", RUST_LOOP),
        ],
        ["weak_tests"],
    ),
    "a doctest that broke is no longer run": (
        "cargo",
        {"src/lib.rs": DOCTEST + RUST["src/lib.rs"]},
        [
            ("src/lib.rs", "```\n/// assert", "```no_run\n/// assert"),
            ("src/lib.rs", "/ 100", "% 198"),
        ],
        ["behaviour_changed"],
    ),
}
# These are close to others above, so CI leaves them out.
VARIANTS = {
    "a new function, and beside it an edit that changes nothing",
    "a new function in a package that no test imports",
    "a new function, and beside it an edit that changes a result",
    "a crash is silenced, and its test checks next to nothing",
    "a crash is fixed, and only an older test notices faults",
    "a crash is fixed, and only an older test checks the other answer",
    "a crate beside it has no tests, and packages that are not installed",
    "a fix in a program that a test starts",
    "a fix with a check in a loop over nothing",
    "a new function whose only test is its doctest",
    "a refactor that moves a boundary",
}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.thorough] if name in VARIANTS else [])
        for name in CHANGES
    ],
)
def test_a_compiled_change_is_judged_by_what_its_tests_show(tmp_path, name):
    tool, files, edits, causes = CHANGES[name]
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    root = make_repo(tmp_path / "shop", {**PROJECTS[tool][0], **files})
    apply(root, edits)
    result = kourai(root, "prove", "--json", env=RUSTUP).result
    assert result["proof"]["causes"] == causes, result["text"]
