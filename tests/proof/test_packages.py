"""In a repository of several packages, each suite that a change can reach runs with its runner."""

import json

import pytest

from kourai_tui.forge.dependencies import manifests
from kourai_tui.forge.project import Project
from kourai_tui.proof.environments import downloads
from kourai_tui.proof.languages.repository import Repository
from kourai_tui.state import config
from tests.support.orders import kourai
from tests.support.programs import needs_cargo, needs_go, needs_npm
from tests.support.repos import RUSTUP, make_repo, make_venv, write

pytestmark = pytest.mark.slow


def node_package(name, test="node --test", **more):
    return json.dumps({"name": name, "scripts": {"test": test}, **more})


def node_test(module, name, expression):
    return (
        f'const it = require("{module}");\n'
        f'require("node:test")("{name}", () => require("node:assert").ok({expression}));\n'
    )


API_AND_WEB = {
    ".gitignore": ".venv/\n",
    "README.md": "# Both\n",
    "package.json": node_package("top", "npm test --workspaces", workspaces=["web/*"]),
    "api/pyproject.toml": '[project]\nname = "api"\n',
    "api/fees.py": "def fee():\n    return 1\n",
    "api/tests/test_fees.py": "from fees import fee\n\n\ndef test_fee():\n    assert fee() > 0\n",
    "web/core/package.json": node_package("@shop/core"),
    "web/core/index.js": "exports.fee = () => 1;\n",
    "web/core/core.test.js": node_test("./index.js", "charges", "it.fee() > 0"),
    "web/ui/package.json": node_package("@shop/ui", dependencies={"@shop/core": "*"}),
    "web/ui/ui.test.js": node_test("../core/index.js", "shows a small fee", "it.fee() < 5"),
    "web/core-docs/package.json": node_package("@shop/core-docs"),
    "web/ui/examples/demo/package.json": node_package("demo"),
}


@pytest.fixture
def both(tmp_path):
    config.save(
        {"proof.fault_seconds": 0, "proof.examples": False}
    )  # planted faults have no part in finding packages
    root = make_repo(tmp_path / "both", API_AND_WEB)
    make_venv(root / "api", editable=root / "api")
    return root


@pytest.mark.parametrize(
    ("changed", "suites"),
    [
        ("api/fees.py", ["api/"]),
        ("api/data.json", ["api/"]),
        ("web/ui/view.ts", ["web/ui/"]),
        ("web/ui/examples/demo/index.js", ["web/ui/"]),
        ("web/core/index.js", ["web/core/", "web/ui/"]),
        ("package-lock.json", ["api/", "web/core-docs/", "web/core/", "web/ui/"]),
        ("api/README.md", ["api/"]),
    ],
)
def test_a_change_reaches_its_own_package_and_those_that_depend_on_it(both, changed, suites):
    project = Project(both)
    project.prepare_store()
    repository = Repository(project.store, project.snapshot(), both)
    reached = repository.with_tests(repository.reached_by([changed]))
    assert [member.prefix for member in reached] == suites


def test_a_change_reaches_a_module_that_imports_it_without_requiring_it(tmp_path):
    files = {f"{name}/go.mod": f"module shop/{name}\n" for name in ("app", "lib", "library")}
    files["app/a.go"] = 'package app\n\nimport "shop/lib/fee"\n'
    files["library/a.go"] = 'package library\n\nimport "shop/library/shelf"\n'
    project = Project(make_repo(tmp_path / "p", files))
    project.prepare_store()
    repository = Repository(project.store, project.snapshot(), project.root)
    assert [each.prefix for each in repository.reached_by(["lib/fee/a.go"])] == ["app/", "lib/"]


@needs_go
@pytest.mark.usefixtures("go_cache")
def test_a_go_modules_lines_count_as_run_by_the_tests_of_another_in_its_workspace(tmp_path):
    files = {f"{name}/go.mod": f"module shop/{name}\n\ngo 1.18\n" for name in ("app", "lib")}
    files["go.work"] = "go 1.18\n\nuse (\n./app\n./lib\n)\n"
    files["lib/a.go"] = "package lib\n\nfunc Fee() int {\n\treturn 5\n}\n"
    files["app/a_test.go"] = (
        'package app\n\nimport "testing"\nimport "shop/lib"\n\n'
        "func TestFee(t *testing.T) {\n\tif lib.Fee() != 5 {\n\t\tt.Fail()\n\t}\n}\n"
    )
    root = make_repo(tmp_path / "p", files)
    write(root, {"lib/a.go": files["lib/a.go"].replace("5", "2 + 3")})
    proof = kourai(root, "prove", "--json", "--kind", "refactor").result["proof"]
    assert (proof["verdict"], proof["coverage"]) == ("proven", 1.0), proof["reasons"]
    assert "go test ./... in app" in proof["lines"][0]["details"][0]


@needs_npm
def test_one_change_to_both_halves_is_proven_by_both_suites_with_no_setting(both):
    api_test = "from fees import fee\n\n\ndef test_two():\n    assert fee() == 2\n"
    write(both, {"api/fees.py": "def fee():\n    return 2\n", "api/tests/test_two.py": api_test})
    write(both, {"web/core/index.js": "exports.fee = () => 2;\n"})
    write(both, {"web/core/two.test.js": node_test("./index.js", "is two", "it.fee() === 2")})
    proof = kourai(both, "prove", "--json", "--kind", "fix").result["proof"]
    assert (proof["verdict"], proof["coverage"]) == ("proven", 1.0), proof["reasons"]
    assert [name.rpartition("::")[2] for name in proof["witnesses"]] == ["test_two", "is two"]
    assert proof["lines"][0]["summary"] == "5 passed (before: 3 passed)"


@needs_npm
def test_a_change_that_breaks_a_dependent_package_fails_from_any_folder(both):
    write(both, {"web/core/index.js": "exports.fee = () => 9;\n"})
    proof = kourai(both / "api", "prove", "--json").result["proof"]
    assert (proof["verdict"], proof["newly_failing"]) == ("failed", ["tests::shows a small fee"])


@needs_npm
@pytest.mark.parametrize(
    ("also", "verdict"), [({}, "proven"), ({"plugin/a.js": "f();\n"}, "unproven")]
)
@pytest.mark.thorough
def test_a_dependent_that_was_never_installed_is_named_and_bars_only_a_change_to_it(
    tmp_path, also, verdict
):
    files = {
        "core/package.json": node_package("core"),
        "core/index.js": "exports.fee = () => 1;\n",
        "plugin/package.json": node_package("plugin", dependencies={"core": "*", "absent": "1"}),
        "plugin/plugin.test.js": node_test("absent", "loads", "it"),
    }
    root = make_repo(tmp_path / "p", files)
    write(root, {"core/index.js": "exports.fee = () => 2;\n", **also})
    write(root, {"core/two.test.js": node_test("./index.js", "is two", "it.fee() === 2")})
    proof = kourai(root, "prove", "--json").result["proof"]
    assert proof["verdict"] == verdict, proof["reasons"]
    is_named = proof["lines"][0]["summary"].endswith("their tests cannot run here: plugin")
    assert is_named == (verdict == "proven")


@pytest.mark.parametrize(
    ("also", "verdict"), [({}, "proven"), ({"old/dues.py": "DUES = 1\n"}, "unproven")]
)
@pytest.mark.thorough
def test_a_package_whose_tests_never_ran_bars_only_a_change_to_it(tmp_path, also, verdict):
    files = {path: text for path, text in API_AND_WEB.items() if path.startswith((".", "api/"))}
    files["old/pyproject.toml"] = '[project]\nname = "old"\n'
    files["old/conftest.py"] = "print 'from another age'\n"
    files["old/test_old.py"] = "def test_old():\n    assert 1\n"
    root = make_repo(tmp_path / "p", files)
    make_venv(root)
    write(root, {".github/workflows/ci.yml": "on: push\n", **also})
    proof = kourai(root, "prove", "--json").result["proof"]
    assert proof["verdict"] == verdict, proof["reasons"]
    assert proof["lines"][0]["summary"].endswith("cannot run here: old") == (verdict == "proven")


@pytest.mark.parametrize(
    ("settings", "is_lacking"), [("", True), ('[source.local]\ndirectory = "crates"\n', False)]
)
def test_crates_from_a_local_source_need_no_download(tmp_path, monkeypatch, settings, is_lacking):
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    write(tmp_path, {"cargo/config.toml": settings})
    crate = '[package]\nname = "a"\n\n[dependencies]\nrand = "0.8"\n'
    project = Project(make_repo(tmp_path / "p", {"Cargo.toml": crate}))
    project.prepare_store()
    (wanted,) = manifests.in_tree(project.store, project.snapshot())
    assert downloads.are_lacking(wanted, project.root) is is_lacking


@needs_npm
@pytest.mark.parametrize(
    ("fee", "failing"), [(9, 1), pytest.param(2, 0, marks=pytest.mark.thorough)]
)
def test_a_package_is_tested_with_a_new_build_of_those_that_it_imports(tmp_path, fee, failing):
    config.save({"proof.fault_seconds": 0, "proof.examples": False})
    scripts = {"build": "mkdir -p dist && cp index.js dist"}
    files = {
        ".gitignore": "node_modules\ndist\n",
        "package.json": node_package("top", "npm test --workspaces", workspaces=["web/*"]),
        "web/core/package.json": json.dumps({"name": "core", "main": "dist", "scripts": scripts}),
        "web/core/index.js": "exports.fee = () => 1;\n",
        "web/ui/package.json": node_package("ui", dependencies={"core": "*"}),
        "web/ui/ui.test.js": node_test("core", "shows a small fee", "it.fee() < 5"),
    }
    root = make_repo(tmp_path / "web", files)
    write(root, {"web/core/dist/index.js": files["web/core/index.js"], "node_modules/.keep": ""})
    (root / "node_modules/core").symlink_to("../web/core")
    write(root, {"web/core/index.js": f"exports.fee = () => {fee};\n"})
    proof = kourai(root, "prove", "--json").result["proof"]
    assert (len(proof["newly_failing"]), proof["still_failing"]) == (failing, [])
    assert "(before: 1 passed)" in proof["lines"][0]["summary"]


@needs_npm
@pytest.mark.thorough
def test_a_change_that_breaks_another_package_is_not_also_called_untested(tmp_path):
    code = "exports.fee = () => {\n  return 1;\n};\nexports.tip = () => {\n  return 1;\n};\n"
    files = {path: text for path, text in API_AND_WEB.items() if not path.startswith("api/")}
    files["web/core/index.js"] = code
    files["web/ui/ui.test.js"] = node_test("../core/index.js", "shows a tip", "it.tip() < 5")
    root = make_repo(tmp_path / "web", files)
    witness = node_test("./index.js", "charges more", "it.fee() === 9")
    write(root, {"web/core/index.js": code.replace("1", "9"), "web/core/new.test.js": witness})
    proof = kourai(root, "prove", "--json").result["proof"]
    assert proof["reasons"] == ["shows a tip newly fails"]


def crate(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'


@needs_cargo
def test_a_cargo_workspace_tests_the_members_that_a_change_reaches(tmp_path):
    files = {
        ".gitignore": "target/\nCargo.lock\n",
        "Cargo.toml": '[workspace]\nmembers = ["core", "app"]\nresolver = "2"\n',
        "core/Cargo.toml": crate("fees"),
        "core/src/lib.rs": "pub fn fee() -> u32 {\n    1\n}\n",
        "app/Cargo.toml": crate("app", '[dependencies]\nfees = { path = "../core" }\n'),
        "app/src/lib.rs": "#[test]\nfn small() {\n    assert!(fees::fee() < 5);\n}\n",
    }
    root = make_repo(tmp_path / "crates", files)
    write(root, {"core/src/lib.rs": "pub fn fee() -> u32 {\n    9\n}\n"})
    proof = kourai(root / "core", "prove", "--json", env=RUSTUP).result["proof"]
    assert (proof["verdict"], proof["newly_failing"]) == ("failed", ["src/lib.rs::small"])


@needs_cargo
@pytest.mark.parametrize(
    ("fee", "verdict"), [(2, "proven"), pytest.param(9, "failed", marks=pytest.mark.thorough)]
)
def test_a_member_that_never_builds_does_not_stop_the_rest_of_its_workspace(tmp_path, fee, verdict):
    config.save({"proof.fault_seconds": 0})
    manifest = crate("fees", '[workspace]\nmembers = ["tests/*", "fuzz"]\n')
    manifest += '[workspace.dependencies]\ncosts = { package = "fees", path = "." }\n'
    uses_fees = '[dependencies]\nfees = { path = ".." }\n'
    files = {
        ".gitignore": "target/\nCargo.lock\n",
        "Cargo.toml": manifest,
        "src/lib.rs": "pub fn fee() -> u32 {\n    1\n}\n",
        "tests/app/Cargo.toml": crate("app", "[dependencies]\ncosts.workspace = true\n"),
        "tests/app/src/lib.rs": "#[test]\nfn small() {\n    assert!(costs::fee() < 5);\n}\n",
        "fuzz/Cargo.toml": crate("driver", uses_fees),
        "fuzz/src/lib.rs": 'compile_error!("needs another toolchain");\n',
    }
    root = make_repo(tmp_path / "crates", files)
    test = f"#[test]\nfn dearer() {{\n    assert_eq!(fee(), {fee});\n}}\n"
    write(root, {"src/lib.rs": f"pub fn fee() -> u32 {{\n    {fee}\n}}\n{test}"})
    write(root, {"Cargo.toml": manifest.replace("0.1.0", "0.1.1")})
    proof = kourai(root, "prove", "--json", env=RUSTUP).result["proof"]
    assert proof["verdict"] == verdict, proof["reasons"]
    assert "cannot run here: fuzz" in proof["lines"][0]["summary"]


@pytest.mark.parametrize(("listed", "verdict"), [('"no-such-lib"', "unproven"), ("", "failed")])
@pytest.mark.thorough
def test_a_package_that_the_change_adds_and_nobody_installed_is_no_failure(both, listed, verdict):
    write(both, {"api/pyproject.toml": f'[project]\nname = "api"\ndependencies = [{listed}]\n'})
    write(both, {"api/fees.py": "import no_such_lib\n\n\ndef fee():\n    return no_such_lib.FEE\n"})
    result = kourai(both / "api", "prove", "--json").result
    assert result["verdict"] == verdict
    assert ("need an install of no-such-lib" in result["text"]) == bool(listed)
