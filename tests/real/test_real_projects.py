"""Whole journeys on projects with real packages and a real database. Only the model is scripted."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from kourai_tui.proof.preflight import first_seconds
from kourai_tui.state import config
from tests.support.model_server import Reply, call
from tests.support.orders import User, kourai, open_session, routing
from tests.support.packages import INSTALL
from tests.support.registry import Registry
from tests.support.repos import RUSTUP, fingerprint, make_repo, write

pytestmark = pytest.mark.real

PYPROJECT = """\
[project]
name = "api"
version = "1"
requires-python = ">=3.11"
dependencies = {dependencies}

[project.optional-dependencies]
test = {for_tests}

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""
SERVICE = """\
import psycopg
from dotenv import dotenv_values
from fastapi import FastAPI

app = FastAPI()


@app.get("/title")
def title(text: str):
    with psycopg.connect(dotenv_values(".env")["DATABASE_URL"]) as database:
        found = database.execute("select initcap(%s)", [text]).fetchone()[0]
    return {"title": found}
"""
SERVICE_TEST = """\
from api import app
from fastapi.testclient import TestClient


def test_{field}():
    answer = TestClient(app).get("/title", params={{"text": "green tea"}})
    assert answer.json()["{field}"] == "{value}"
"""
OLD_SLUG = "def slug(text):\n    return text.lower()\n"
NEW_SLUG = "from slugify import slugify\n\n\ndef slug(text):\n    return slugify(text)\n"
SLUG_TEST = "from api import slug\n\n\ndef test_{0}():\n    assert slug({1!r}) == {2!r}\n"
WAIT_TEST = """\
import {{ expect, test }} from "vitest";
import {{ wait }} from "./wait";

test("{0}", () => expect(wait("{0}")).toBe({1}));
"""
OLD_WAIT = "export const wait = (text: string): number => parseInt(text);\n"
NEW_WAIT = 'import ms from "ms";\n\nexport const wait = (text: string): number => ms(text);\n'
CRATE = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n\n[dependencies]\n'
RUST_TEST = "#[test]\nfn holds() {{\n    assert_eq!({}, {});\n}}\n"
GO_TEST = """\
package sum

import "testing"

func TestSum(t *testing.T) {
\tif Sum() != 3 {
\t\tt.Fatal(Sum())
\t}
}
"""


@pytest.fixture
def registry(tmp_path):
    with Registry(tmp_path / "registry") as served:
        yield served


@pytest.fixture
def cargo_home(monkeypatch):
    """Cargo's folder in the test's own home. The toolchain is the machine's."""
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    monkeypatch.delenv("CARGO_HOME", raising=False)
    return Path.home() / ".cargo"


@pytest.fixture(autouse=True)
def quick_proofs():
    config.save({"proof.fault_seconds": 0, "proof.blind_tests": False})


def run(cwd, *command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pyproject(*dependencies, for_tests=("pytest",)):
    return PYPROJECT.format(dependencies=json.dumps(dependencies), for_tests=json.dumps(for_tests))


def accepted_order(root, server, files, *then, kind="fix"):
    """Have Techne write the files, see the result proven, and return what the accept printed."""
    calls = [call("read_file", path=path) for path in files if (root / path).exists()]
    calls += [call("write_file", path=path, content=text) for path, text in files.items()]
    server.script("hephaestus", routing("techne, dokimasia", kind))
    server.script("techne", Reply(calls=[*calls, *then]), "Done.")
    server.script("dokimasia", "I have nothing to add.")
    order = ("-p", "improve how text is read", "--mode", "bypass")
    done = kourai(root, *order, env=server.env(), timeout=900)
    assert "Proven as a" in done.stdout, done.stderr + done.stdout
    accepted = kourai(root, "accept")
    assert accepted.returncode == 0, accepted.stderr
    return accepted.stdout


@pytest.fixture
def postgres():
    """The port of a new PostgreSQL server, which refuses to run as root."""
    user = "nobody" if os.getuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        control = ("pg_ctl", "-D", f"{folder}/data")
        run(folder, *control, "init", "-o", "-A trust -U app -E UTF8 --no-sync", user=user)
        options = f"-p {port} -h 127.0.0.1 -k {folder}"
        run(folder, *control, "start", "-l", f"{folder}/log", "-o", options, user=user)
        yield port
        run(folder, *control, "stop", "-m", "immediate", user=user)


def test_a_fastapi_service_with_a_database_gains_a_dependency(tmp_path, server, postgres):
    old = ("fastapi", "psycopg[binary]", "python-dotenv")
    for_tests = ("pytest", "httpx")
    root = tmp_path / "api"
    files = {
        ".gitignore": ".venv\n.env\n",
        ".env": f"DATABASE_URL=postgresql://app@127.0.0.1:{postgres}/postgres\n",
        "pyproject.toml": pyproject(*old, for_tests=for_tests),
        "src/api/__init__.py": SERVICE,
        "tests/test_title.py": SERVICE_TEST.format(field="title", value="Green Tea"),
    }
    write(root, files)
    run(root, "uv", "sync", "--extra", "test")
    make_repo(root, {})
    config.save({"link": [".env"], "sandbox.ports": [postgres]})
    before = fingerprint(root / ".venv")
    service = SERVICE.replace("import FastAPI\n", "import FastAPI\nfrom slugify import slugify\n")
    change = {
        "pyproject.toml": pyproject(*old, "python-slugify", for_tests=for_tests),
        "src/api/__init__.py": service.replace("found}", 'found, "slug": slugify(found)}'),
        "tests/test_slug.py": SERVICE_TEST.format(field="slug", value="green-tea"),
    }
    by_hand = call("execute_command", command="uv sync", unsandboxed=True)
    said = accepted_order(root, server, change, by_hand, INSTALL, kind="feature")
    assert "`uv sync --inexact`" in said
    assert fingerprint(root / ".venv") == before
    run(root, "uv", "sync", "--extra", "test", "--locked")
    assert "2 passed" in run(root, "uv", "run", "pytest")


@pytest.mark.parametrize("installer", ["npm", "pnpm", "yarn"])
def test_a_typescript_workspace_beside_a_python_api(tmp_path, server, installer):
    root = tmp_path / "both"
    member = {
        "name": "ui",
        "version": "1.0.0",
        "type": "module",
        "scripts": {"test": "vitest"},
        "devDependencies": {"vitest": "^2"},
    }
    files = {
        ".gitignore": ".venv\nnode_modules\n",
        "package.json": json.dumps({"private": True, "workspaces": ["packages/*"]}),
        "packages/ui/package.json": json.dumps(member),
        "packages/ui/wait.ts": OLD_WAIT,
        "packages/ui/plain.test.ts": WAIT_TEST.format("5", 5),
        "api/pyproject.toml": '[project]\nname = "api"\nversion = "1"\n',
        "api/api.py": OLD_SLUG,
        "api/test_lower.py": SLUG_TEST.format("lower", "Tea", "tea"),
    }
    if installer == "pnpm":
        files["pnpm-workspace.yaml"] = "packages: ['packages/*']\n"
    write(root, files)
    run(root, installer, "install")
    run(root, sys.executable, "-m", "venv", "--without-pip", "api/.venv")
    make_repo(root, {})
    before = fingerprint(root / "node_modules")
    change = {
        "packages/ui/package.json": json.dumps({**member, "dependencies": {"ms": "2.0.0"}}),
        "packages/ui/wait.ts": NEW_WAIT,
        "packages/ui/units.test.ts": WAIT_TEST.format("2s", 2000),
        "api/api.py": OLD_SLUG.replace("lower()", "lower().strip()"),
        "api/test_strip.py": SLUG_TEST.format("strip", " tea", "tea"),
    }
    printed = accepted_order(root, server, change)
    assert f"`{installer} install`" in printed and "lock" in printed
    assert fingerprint(root / "node_modules") == before


def test_a_project_that_names_a_pnpm_which_the_user_lacks(tmp_path, server):
    run(tmp_path, "pnpm", "--version")
    manifest = {
        "packageManager": "pnpm@9.15.9",
        "scripts": {"test": "pnpm run unit", "unit": "vitest"},
        "dependencies": {"ms": "^2", "vitest": "^2"},
    }
    files = {
        "package.json": json.dumps(manifest),
        "wait.ts": NEW_WAIT,
        "wait.test.ts": WAIT_TEST.format("2s", 2000),
    }
    assert "`pnpm install`" in accepted_order(tmp_path, server, files, kind="feature")


def test_a_python_project_begun_in_an_empty_folder(tmp_path, server):
    files = {
        "pyproject.toml": pyproject("python-slugify"),
        "src/api/__init__.py": NEW_SLUG,
        "tests/test_slug.py": SLUG_TEST.format("slug", "Green Tea", "green-tea"),
    }
    printed = accepted_order(tmp_path, server, files, kind="feature")
    assert "`pip install -e '.[test]'`" in printed
    assert sorted(os.listdir(tmp_path)) == ["pyproject.toml", "src", "tests"]


def test_a_node_project_begun_in_an_empty_folder(tmp_path, server):
    manifest = {"scripts": {"test": "vitest"}, "dependencies": {"ms": "^2", "vitest": "^2"}}
    files = {
        "package.json": json.dumps(manifest),
        "wait.ts": NEW_WAIT,
        "wait.test.ts": WAIT_TEST.format("2s", 2000),
    }
    assert "`npm install`" in accepted_order(tmp_path, server, files, INSTALL, kind="feature")


def test_a_fresh_clone_of_a_poetry_project_with_a_sibling_gains_a_dependency(tmp_path, server):
    head = '[tool.poetry]\nname = "{}"\nversion = "1"\n\n[tool.poetry.dependencies]\n'
    head += 'python = ">=3.11"\n'
    write(tmp_path / "words", {"pyproject.toml": head.format("words"), "words.py": "TEA = 'Tea'\n"})
    manifest = head.format("api") + 'words = { path = "../words", develop = true }\n'
    root = tmp_path / "api"
    files = {
        "pyproject.toml": manifest,
        "api/__init__.py": OLD_SLUG,
        "tests/test_words.py": "import words\n\n\ndef test_words():\n    assert words.TEA\n",
    }
    write(root, files)
    run(root, "poetry", "lock", env={**os.environ, "POETRY_VIRTUALENVS_CREATE": "false"})
    make_repo(root, {})
    change = {
        "pyproject.toml": f'{manifest}python-slugify = "*"\n',
        "api/__init__.py": NEW_SLUG,
        "tests/test_slug.py": SLUG_TEST.format("slug", "Green Tea", "green-tea"),
    }
    assert "`poetry install`" in accepted_order(root, server, change)
    assert "python-slugify" in (root / "poetry.lock").read_text()


def test_a_crate_with_a_sibling_gains_a_dependency_from_git(tmp_path, server, cargo_home):
    for name in ("one", "two"):
        code = f"pub const N: usize = {len(name)};\n"
        make_repo(tmp_path / name, {"Cargo.toml": CRATE.format(name), "src/lib.rs": code})
    manifest = CRATE.format("sum") + 'one = { path = "../one" }\n'
    root = tmp_path / "sum"
    write(root, {"Cargo.toml": manifest, "src/lib.rs": "pub fn sum() -> usize {\n    one::N\n}\n"})
    run(root, "cargo", "fetch")
    make_repo(root, {})
    change = {
        "Cargo.toml": f'{manifest}two = {{ git = "{(tmp_path / "two").as_uri()}" }}\n',
        "src/lib.rs": "pub fn sum() -> usize {\n    one::N + two::N\n}\n",
        "tests/sum.rs": "#[test]\nfn adds() {\n    assert_eq!(sum::sum(), 6);\n}\n",
    }
    assert "`cargo fetch`" in accepted_order(root, server, change)
    assert 'name = "two"' in (root / "Cargo.lock").read_text()


def test_a_cargo_workspace_tests_every_member_that_the_change_reaches(tmp_path, server, cargo_home):
    shared = tmp_path / "libs" / "rates"
    write(shared, {"Cargo.toml": CRATE.format("rates"), "src/lib.rs": "pub const TAX: u32 = 2;\n"})
    price = "pub fn price(net: u32) -> u32 {{\n    net {} rates::TAX\n}}\n"
    total = "pub fn total(nets: &[u32]) -> u32 {\n    price::price(nets[0])\n}\n"
    root = tmp_path / "apps" / "till"
    files = {
        ".gitignore": "target\n",
        "Cargo.toml": '[workspace]\nresolver = "2"\nmembers = ["price", "total"]\n',
        "price/Cargo.toml": CRATE.format("price") + 'rates = { path = "../../../libs/rates" }\n',
        "price/src/lib.rs": price.format("*"),
        "total/Cargo.toml": CRATE.format("total") + 'price = { path = "../price" }\n',
        "total/src/lib.rs": total,
        "total/tests/two.rs": RUST_TEST.format("total::total(&[2])", 4),
    }
    write(root, files)
    run(root, "cargo", "test", "--workspace")
    make_repo(root, {})
    # The witness is in the member that only depends on the changed one.
    change = {
        "price/src/lib.rs": price.format("+"),
        "total/tests/ten.rs": RUST_TEST.format("total::total(&[10])", 12),
    }
    accepted_order(root, server, change)
    assert run(root, "cargo", "test", "--workspace").count("test holds ... ok") == 2


def test_a_crate_gains_a_dependency_from_the_users_registry(tmp_path, server, cargo_home, registry):
    for name in ("one", "three"):
        registry.add_crate(name, f"pub const N: usize = {len(name)};\n")
    write(cargo_home, {"config.toml": registry.cargo_config()})
    manifest = CRATE.format("sum") + 'one = "1"\n'
    root = tmp_path / "sum"
    write(root, {"Cargo.toml": manifest, "src/lib.rs": "pub fn sum() -> usize {\n    one::N\n}\n"})
    run(root, "cargo", "fetch")
    make_repo(root, {})
    change = {
        "Cargo.toml": f'{manifest}three = "1"\n',
        "src/lib.rs": "pub fn sum() -> usize {\n    one::N + three::N\n}\n",
        "tests/sum.rs": RUST_TEST.format("sum::sum()", 8),
    }
    assert "`cargo fetch`" in accepted_order(root, server, change)
    assert not list(cargo_home.rglob("three*"))
    assert "test holds ... ok" in run(root, "cargo", "test", "--locked")


def test_a_fresh_clone_of_a_crate_fetches_what_it_needs(tmp_path, server, cargo_home, registry):
    registry.add_crate("one", "pub const N: usize = 1;\n")
    write(cargo_home, {"config.toml": registry.cargo_config()})
    code = "pub fn sum() -> usize {{\n    one::N{}\n}}\n"
    root = tmp_path / "sum"
    write(root, {"Cargo.toml": CRATE.format("sum") + 'one = "1"\n', "src/lib.rs": code.format("")})
    run(root, "cargo", "generate-lockfile")
    make_repo(root, {})
    change = {"src/lib.rs": code.format(" + 1"), "tests/sum.rs": RUST_TEST.format("sum::sum()", 2)}
    accepted_order(root, server, change)


@pytest.mark.parametrize("before", ["no dependency", "one fetched", "a fresh clone"])
def test_a_go_module_gains_a_dependency(tmp_path, server, monkeypatch, registry, before):
    registry.add_module("one", "const N = 1\n")
    registry.add_module("base", "const N = 2\n")
    two = 'import "example.test/base"\n\nconst N = base.N\n'
    registry.add_module("two", two, requires="base")
    for name, value in registry.go_variables().items():
        monkeypatch.setenv(name, value)
    manifest = "module example.test/sum\n\ngo 1.21\n"
    old = "package sum\n\nfunc Sum() int {\n\treturn 1\n}\n"
    if before != "no dependency":
        manifest += "\nrequire example.test/one v1.0.0\n"
        old = 'package sum\n\nimport "example.test/one"\n\nfunc Sum() int {\n\treturn one.N\n}\n'
    root = tmp_path / "sum"
    write(root, {"go.mod": manifest, "sum.go": old})
    run(root, "go", "mod", "tidy")
    if before == "a fresh clone":
        run(root, "go", "clean", "-modcache")
    make_repo(root, {})
    new = old.replace("\nfunc", '\nimport "example.test/two"\n\nfunc')
    change = {
        "go.mod": f"{manifest}\nrequire example.test/two v1.0.0\n",
        "sum.go": new.replace("return ", "return two.N + "),
        "sum_test.go": GO_TEST,
    }
    assert "`go mod download`" in accepted_order(root, server, change)
    assert not list(Path.home().glob("go/pkg/mod/example.test/two*"))
    assert "ok" in run(root, "go", "test", "./...")  # which fails unless go.sum is complete


@pytest.mark.parametrize("script", ["jest --maxWorkers=2", "vitest --globals --maxWorkers=2"])
async def test_the_first_failure_of_a_slow_node_suite_is_judged(
    tmp_path, server, monkeypatch, script
):
    monkeypatch.setattr(first_seconds, "SECONDS", 12.0)  # enough to start on a busy machine
    manifest = {"scripts": {"test": script}, "devDependencies": {script.split()[0]: "*"}}
    root = tmp_path / "web"
    files = {
        ".gitignore": "node_modules\n.env\n",
        ".env": "CURRENCY=EUR\n",
        "package.json": json.dumps(manifest),
        "currency.test.js": "test('reads', () => { require('fs').readFileSync('.env'); });\n",
        "slow.test.js": "test('waits', () => new Promise(() => {}), 600000);\n",
    }
    write(root, files)
    run(root, "npm", "install")
    make_repo(root, {})
    async with open_session(root, server, User(None)) as session:
        await session.order("fix the currency", ("techne", "dokimasia"))
    [card] = session.user.questions
    assert "the ignored file .env" in card.text and not server.requests
