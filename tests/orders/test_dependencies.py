"""An order that changes the dependencies is tested with them, and the user's own are untouched."""

import json
import subprocess
import time

import pytest

from kourai_tui import events
from kourai_tui.forge import pruning
from kourai_tui.forge.dependencies import commands, manifests
from kourai_tui.forge.project import Project
from kourai_tui.forge.store import FILE, Entry
from kourai_tui.frontends import lines
from kourai_tui.proof.environments import editable
from kourai_tui.proof.environments.choice import Environments
from kourai_tui.sandbox import environment_guard
from kourai_tui.sandbox.confinement import find_backend
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state import config, paths
from tests.support.model_server import Reply, call
from tests.support.orders import ORDER, TOTALS_PY, User, kourai, open_session, routing
from tests.support.packages import INSTALL, local_index, make_wheel, script_new_dependency, tarball
from tests.support.programs import needs_npm
from tests.support.repos import (
    BUGGY,
    FIXED,
    SHOP,
    WITNESS,
    commit,
    fingerprint,
    make_repo,
    make_venv,
    write,
)

needs_bubblewrap = pytest.mark.skipif(
    find_backend().name != "bubblewrap", reason="bubblewrap is not available"
)


@pytest.fixture(autouse=True)
def no_registry(tmp_path, mac_paths, monkeypatch):
    for name, value in local_index(tmp_path / "wheels").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("npm_config_offline", "true")
    config.save({"proof.fault_seconds": 0, "proof.examples": False, "proof.blind_tests": False})


def permits(session):
    return [each for each in session.user.questions if isinstance(each, events.Permit)]


def outputs(session, tool):
    return [each.output for each in session.user.of(events.ToolFinished) if each.name == tool]


@pytest.mark.slow
@pytest.mark.thorough
async def test_an_attempt_does_not_fail_a_test_that_needs_its_rival_s_dependency(shop, server):
    def techne(request):
        files = {TOTALS_PY: SHOP[TOTALS_PY].replace(BUGGY, FIXED), "tests/test_up.py": WITNESS}
        if request.body["model"] == "needy":
            files["tests/test_up.py"] = f"import cents  # noqa: F401\n{WITNESS}"
            needs = 'version = "1"\ndependencies = ["cents"]'
            files["pyproject.toml"] = SHOP["pyproject.toml"].replace('version = "1"', needs)
        calls = [call("read_file", path=path) for path in files if path in SHOP]
        calls += [call("write_file", path=path, content=text) for path, text in files.items()]
        return Reply("Done.") if request.results else Reply(calls=[*calls, INSTALL])

    server.default("techne", techne)
    settings = {"attempts": 2, "attempt_models": ["openai/needy", "openai/plain"]}
    async with open_session(shop, server, pipeline=("techne",), **settings) as session:
        result = await session.order(ORDER)
    ranks = [(each.model, each.verdict, each.others_failed) for each in result.work]
    assert ranks == [("openai/plain", "proven", ()), ("openai/needy", "proven", ())], result.text


@pytest.mark.slow
async def test_a_new_dependency_is_installed_once_and_only_for_the_copies(shop, server):
    before = fingerprint(shop / ".venv")
    use_it = call("execute_command", command="python -c 'import cents, shop; print(shop.__file__)'")
    async with open_session(shop, server) as session:
        script_new_dependency(server, INSTALL, use_it)
        first = await session.order(ORDER)
        assert first.verdict == "proven", first.text
        assert str(session.forge.folder.path) in outputs(session, "execute_command")[0]
        await session.discard()

        script_new_dependency(server)
        second = await session.order(ORDER)
        assert second.verdict == "proven", second.text
        [permit] = permits(session)
        assert permit.subject.startswith("cents with pip") and "network" in permit.subject
        tried = kourai(shop, "try", "--", "python", "-c", "import cents")
        assert tried.returncode == 0, tried.stderr
        assert "run `pip install cents`" in lines.describe(await session.accept())
    assert fingerprint(shop / ".venv") == before


@needs_npm
async def test_a_package_that_the_user_had_not_installed_makes_no_witness(tmp_path, server):
    manifest = {"scripts": {"test": "node --test"}, "dependencies": {"one": "file:one.tgz"}}
    files = {
        ".gitignore": "node_modules\n",
        "node_modules/.keep": "",
        "package.json": json.dumps(manifest),
        "one.tgz": tarball("one", ""),
        "two.tgz": tarball("two", ""),
        "one.test.js": "require('node:test')('loads', () => { require('one'); });\n",
    }
    root = make_repo(tmp_path / "till", files)
    manifest["dependencies"]["two"] = "file:two.tgz"
    edit = call("write_file", path="package.json", content=json.dumps(manifest))
    server.script("hephaestus", routing("techne"))
    server.script("techne", Reply(calls=[call("read_file", path="package.json"), edit]), "Done.")
    async with open_session(root, server, mode="bypass") as session:
        result = await session.order(ORDER)
    assert result.proof.lines[0].summary.startswith("1 passed")
    assert (result.verdict, result.proof.witnesses) == ("unproven", ())


@pytest.mark.slow
async def test_a_declined_install_is_unproven_and_sends_nobody_to_fix_code(shop, server):
    async def answer(question):
        return events.Confirmation("confirm", question.pipeline)

    script_new_dependency(server, INSTALL)
    async with open_session(shop, server, User(answer, "no")) as session:
        result = await session.order(ORDER)
        assert len(permits(session)) == 1
    assert (result.verdict, result.proof.causes) == ("unproven", ("environment",))
    assert "cents" in result.text and "--mode bypass" in lines.report(result)
    assert not server.requests_of("dokimasia")


@pytest.mark.slow
@needs_npm
async def test_a_failed_install_is_told_to_the_agent_and_leaves_no_environment(tmp_path, server):
    shop = make_repo(tmp_path / "till", {})
    manifest = json.dumps({"dependencies": {"cents": "file:absent.tgz"}})
    calls = [call("write_file", path="package.json", content=manifest), INSTALL]
    server.script("hephaestus", routing("techne, dokimasia"))
    server.script("techne", Reply(calls=calls), "It cannot be installed.")
    async with open_session(shop, server, mode="bypass") as session:
        result = await session.order(ORDER)
        assert "absent.tgz" in outputs(session, INSTALL.name)[0]
    assert (result.verdict, result.proof.causes) == ("unproven", ("environment",))
    assert "ENOENT" in lines.report(result)
    assert not list(paths.project_dir(shop).glob("environments/*/tree"))


@pytest.mark.slow
def test_prove_installs_nothing_and_says_so(tmp_path):
    files = {"requirements.txt": "cents\n", "test_a.py": "def test_a():\n    import cents\n"}
    root = make_repo(tmp_path / "bare", files)
    write(root, {"a.py": "value = 1\n"})
    done = kourai(root, "prove")
    assert "Unproven: the tests need an install of cents" in done.stdout
    assert "installs nothing" in done.stdout
    assert "Tests      1 passed" in kourai(root, "prove", "--install").stdout


@pytest.mark.slow
def test_each_commit_can_be_given_its_own_dependencies(tmp_path):
    test = "def test_%s():\n    import cents\n"
    root = make_repo(tmp_path / "p", {"requirements.txt": "cents<2\n", "test_a.py": test % "a"})
    commit(root, "Add a test", {"test_b.py": test % "b"})
    commit(root, "Add a broken test", {"test_c.py": test % "c" + "    assert not cents\n"})
    commit(root, "Ask for too much", {"requirements.txt": "cents>=9\n"})
    commit(root, "fix: ask for less", {"requirements.txt": "cents\n"})
    commit(root, "Drop the package", {"requirements.txt": ""})
    before = fingerprint(root)

    def results(*options):
        done = kourai(root, "prove", "--each", "HEAD~5..HEAD~1", "--json", *options)
        return [json.loads(row) for row in done.stdout.splitlines()]

    assert "Next step: Add --install" in results()[0]["text"]
    added, broken, *impossible = results("--install")
    assert (added["verdict"], broken["verdict"]) == ("proven", "failed")
    assert [each["proof"]["causes"] for each in impossible] == [["environment"]] * 2
    assert all("cents>=9" in json.dumps(each["proof"]["lines"]) for each in impossible)
    assert "could not be installed (ERROR: Could not find a version" in impossible[0]["text"]
    assert fingerprint(root) == before


@pytest.mark.slow
def test_prove_can_install_a_package_that_the_user_only_listed(tmp_path):
    root = make_repo(tmp_path / "p", {".gitignore": ".venv\n", "requirements.txt": ""})
    make_venv(root)
    write(root, {"requirements.txt": "cents\n", "test_a.py": "def test_a():\n    import cents\n"})
    assert kourai(root, "prove", "--install").stdout.startswith("Proven")


BUILD_BACKEND = """\
import os, pathlib, shutil

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    pathlib.Path("till/_version.py").write_text("NUMBER = 1")
    if not os.path.lexists("till/_link.py"):
        os.symlink("_version.py", "till/_link.py")
    return os.path.basename(shutil.copy("till-1.0-py3-none-any.whl", wheel_directory))
"""


@pytest.mark.slow
def test_a_module_that_the_install_generates_reaches_the_tests(tmp_path):
    root = tmp_path / "p"
    make_wheel(root, "till", "")
    files = {
        ".gitignore": "_version.py\n_link.py\n",
        "pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'backend'\n"
        "backend-path = ['.']\n",
        "backend.py": BUILD_BACKEND,
        "requirements.txt": "cents\n",
        "till/__init__.py": "from till._version import NUMBER\n",
    }
    make_repo(root, files)
    test = "def test_a():\n    import os, till\n    assert not os.path.exists('till/_link.py')\n"
    write(root, {"test_a.py": test})
    assert "Tests      1 passed" in kourai(root, "prove", "--install").stdout


@pytest.mark.slow
@needs_npm
async def test_npm_updates_the_lock_file_and_a_package_two_levels_up_resolves(tmp_path, server):
    tax = tmp_path / "libs" / "tax"
    write(tax, {"package.json": '{"name": "tax"}', "index.js": "exports.rate = 2;"})
    manifest = {"scripts": {"test": "node --test"}, "dependencies": {"tax": "file:../../libs/tax"}}
    files = {
        ".gitignore": "node_modules\n",
        "package.json": json.dumps(manifest),
        "cents.tgz": tarball("cents", "exports.nearest = (x) => Math.round(x);"),
        "total.js": "exports.total = (x) => Math.floor(x * require('tax').rate);\n",
    }
    root = tmp_path / "apps" / "till"
    write(root, files)
    subprocess.run(["npm", "install", "--no-audit"], cwd=root, check=True, capture_output=True)
    make_repo(root, {})
    before = fingerprint(root / "node_modules"), fingerprint(tax)
    manifest["dependencies"]["cents"] = "file:cents.tgz"
    written = {
        "package.json": json.dumps(manifest),
        "total.js": "exports.total = (x) => require('cents').nearest(x * require('tax').rate);\n",
        "total.test.js": "require('node:test')('rounds', () => {\n"
        "  require('node:assert').equal(require('./total').total(0.4), 1);\n});\n",
    }
    calls = [call("read_file", path=path) for path in ("package.json", "total.js")]
    calls += [call("write_file", path=path, content=text) for path, text in written.items()]
    server.script("hephaestus", routing("techne, dokimasia"))
    server.script("techne", Reply(calls=calls), "It rounds.")
    async with open_session(root, server) as session:
        result = await session.order(ORDER)
        assert result.verdict == "proven", lines.report(result)
        assert [permit.subject.split("\n")[0] for permit in permits(session)] == ["cents with npm"]
        assert (await session.accept()).install == ("npm install",)
    locked = json.loads((root / "package-lock.json").read_text())["packages"]
    assert (
        "node_modules/cents" in locked
        and locked["node_modules/tax"]["resolved"] == "../../libs/tax"
    )
    assert (fingerprint(root / "node_modules"), fingerprint(tax)) == before


@pytest.mark.slow
@needs_bubblewrap
async def test_a_dependency_by_path_can_be_read_from_the_forge_and_not_written(shop, server):
    write(shop.parent, {"tax/rate.txt": "nineteen", "shop/requirements.txt": "-e ../tax\n"})
    command = call("execute_command", command="cat ../tax/rate.txt; touch ../tax/new")
    server.script("techne", command, "Done.")
    async with open_session(shop, server, pipeline=("techne",), yolo=True) as session:
        await session.order(ORDER)
        [output] = outputs(session, "execute_command")
    assert "nineteen" in output and "Read-only file system" in output


@pytest.mark.slow
@needs_bubblewrap
@pytest.mark.parametrize("sandbox", [True, False])
@pytest.mark.thorough
async def test_an_approved_install_by_hand_does_not_reach_the_users_environment(
    shop, server, sandbox
):
    config.save({"sandbox.enabled": sandbox})
    before = fingerprint(shop / ".venv")
    pip = "python -m ensurepip && python -m pip install cents"
    server.script("techne", call("execute_command", command=pip, unsandboxed=True), "Done.")
    async with open_session(shop, server, pipeline=("techne",), mode="bypass") as session:
        await session.order(ORDER)
        assert "call install_dependencies" in outputs(session, "execute_command")[0]
    assert fingerprint(shop / ".venv") == before


def test_where_nothing_can_guard_the_environment_an_install_is_refused(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(environment_guard, "read_only_command", lambda folders: [])
    forge = tmp_path / "forge"
    workspace = Workspace(forge, forge, shop, tmp_path, {})
    for command in ("uv sync", "python -m pip -q install x", "cd web && npm ci", "yarn"):
        assert environment_guard.guard_for(command, workspace) is None
    assert environment_guard.guard_for("npm test", workspace)


def manifests_of(root, files):
    write(root, files)
    project = Project(root)
    project.prepare_store()
    return manifests.in_tree(project.store, project.snapshot())


def test_only_what_is_said_about_dependencies_counts(tmp_path):
    text = SHOP["pyproject.toml"].replace("\n\n", '\ndependencies = ["a"]\n\n')
    lock = 'name = "shop"\nversion = "1"\nsource = { editable = "." }\n'
    [old] = manifests_of(tmp_path, {"pyproject.toml": text, "uv.lock": lock})
    bumped = {"pyproject.toml": text.replace('"1"', '"2"').replace('"E", ', "")}
    [same] = manifests_of(tmp_path, {**bumped, "uv.lock": lock.replace('"1"', '"2"')})
    [other] = manifests_of(tmp_path, {"pyproject.toml": text.replace('"a"', '"a>=2"')})
    [broken] = manifests_of(tmp_path, {"pyproject.toml": "[project"})
    assert [each.differ_from(old) for each in (same, other, broken)] == [False, True, True]


def test_uv_installs_the_requirements_files_that_list_more_than_its_lock(tmp_path):
    files = {
        "pyproject.toml": '[project]\ndependencies = ["Flask_Login"]\n',
        "uv.lock": '[[package]]\nname = "flask"\n',
        "requirements.txt": "-e .\nflask==3.0 \\\n  --hash=sha256:00\nflask-login==1\n",
        "requirements-dev.txt": "flask\nipython\n",
        "requirements-docs.txt": "mkdocs\n",
    }
    [found] = manifests_of(tmp_path, files)
    assert commands.unlocked_requirements(found) == ["requirements-dev.txt"]


@pytest.mark.parametrize(
    ("path", "text", "command"),
    [
        ("pyproject.toml", '[project]\ndependencies = ["a"]', "uv sync"),
        ("pyproject.toml", '[dependency-groups]\ndev = ["a"]', "uv sync"),
        (
            "pyproject.toml",
            '[project.optional-dependencies]\ncli = ["a"]',
            "uv sync --inexact --extra=cli",
        ),
        ("requirements.txt", "a", "uv sync --inexact && uv pip install -r requirements.txt"),
    ],
)
def test_the_command_after_an_accept_adds_what_is_new_and_uninstalls_nothing(
    tmp_path, path, text, command
):
    write(tmp_path, {"pyproject.toml": "[project]\n", "uv.lock": ""})
    project = Project(tmp_path)
    project.prepare_store()
    store = project.store
    base = project.snapshot()
    tip = store.tree_with(base, {path: Entry(FILE, store.write(text.encode()))})
    assert commands.for_user(store, base, tip, [path]) == (command,)


def test_an_environment_that_is_committed_is_not_replaced(tmp_path):
    root = make_repo(tmp_path / "till", {"package.json": "{}", "node_modules/a/index.js": ""})
    project = Project(root)
    project.prepare_store()
    manifest = Entry(FILE, project.store.write(b'{"dependencies": {"b": "1"}}'))
    changed = project.store.tree_with(project.snapshot(), {"package.json": manifest})
    assert Environments(project).missing(changed) == []


def test_each_environment_has_its_package_manager_and_a_workspace_has_one(tmp_path):
    files = {
        "package.json": '{"workspaces": ["ui"]}',
        "yarn.lock": "",
        "ui/package.json": '{"devDependencies": {"vitest": "3"}}',
        "api/pyproject.toml": "[tool.poetry.group.test.dependencies]\nhttpx = '*'\n"
        "[tool.poetry.group.docs.dependencies]\n",
        "cli/go.mod": "module cli\ngo 1.22\nrequire example.com/flags v1.0.0\n",
        "core/Cargo.toml": "[dependencies]\nserde = '1'\nown = { path = '../own' }\n",
        "examples/one/package.json": '{"dependencies": {"other": "1"}}',
    }
    found = manifests_of(tmp_path, files)
    assert [(each.prefix, each.package_manager.name, each.packages) for each in found] == [
        ("", "yarn", ("vitest",)),
        ("api/", "Poetry", ("httpx",)),
        ("cli/", "go", ("example.com/flags",)),
        ("core/", "cargo", ("serde",)),
    ]
    assert commands.selection(found[1]) == ["--with=test"]


def test_pip_installs_what_hatch_has_for_the_tests():
    pyproject = (
        "[tool.hatch.envs.default]\ndependencies = ['cents>=1', 'own @ {root:uri}/own']\n"
        "[tool.hatch.envs.hatch-test]\nextra-dependencies = ['faker']\n"
        "[tool.hatch.envs.docs]\ndependencies = ['mkdocs']\n"
    )
    found = manifests.Manifests("python", "", {"pyproject.toml": pyproject})
    assert found.packages == ("cents", "faker")
    assert commands.selection(found) == ["cents>=1", "faker"]


def test_pip_takes_a_tool_that_two_lists_name_from_the_requirements_file():
    files = {
        "pyproject.toml": "[dependency-groups]\ndev = ['pytest_cov>=6', 'faker']\n",
        "tests/requirements.txt": "pytest-cov==4.0.0\n",
    }
    found = manifests.Manifests("python", "", files)
    assert commands.selection(found) == ["-r", "tests/requirements.txt", "faker"]


def test_a_copied_install_of_the_projects_own_code_becomes_a_path(tmp_path):
    site = tmp_path / ".venv/lib/python3/site-packages"
    origin = {"url": (tmp_path / "lib").as_uri(), "dir_info": {}}
    installed = {
        "own/__init__.py": "",
        "own-1.dist-info/RECORD": "own/__init__.py,,\nown-1.dist-info/RECORD,,\n",
        "own-1.dist-info/direct_url.json": json.dumps(origin),
    }
    write(site, installed)
    editable.make_local_packages_editable(tmp_path / ".venv", tmp_path)
    assert not (site / "own").exists()
    assert (site / "own-1.pth").read_text() == f"{tmp_path / 'lib'}\n"


@pytest.mark.parametrize(("days", "left"), [(2, ["done"]), (pruning.ENVIRONMENT_DAYS + 1, [])])
def test_unfinished_and_unused_environments_are_pruned(tmp_path, days, left):
    home = paths.project_dir(tmp_path) / pruning.ENVIRONMENTS
    write(home, {f"done/{pruning.BUILT_FILE}": "{}", "killed/tree/file": ""})
    pruning.prune_daily(time.time() + days * pruning.DAY)
    assert [each.name for each in home.iterdir() if each.is_dir()] == left
