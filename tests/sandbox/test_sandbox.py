"""The real sandboxes, each held to the same promises."""

import asyncio
import dataclasses
import os
import socket
import sys
from pathlib import Path

import pytest

from kourai_tui.sandbox import confinement, environment, process
from kourai_tui.sandbox.confinement import Backend, Sandbox
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state import paths
from kourai_tui.state.settings import SandboxSettings, Settings

pytestmark = pytest.mark.slow

PORTS_ONLY = Backend("landlock", namespaces=False)


@pytest.fixture(scope="module", params=["best", "landlock", "landlock-ports"])
def backend(request):
    if request.param == "best":
        found = confinement.find_backend()
        return found if found.name else pytest.skip(found.reason)
    namespaces = request.param == "landlock"
    command = confinement.landlock_command([], [], network=False, namespaces=namespaces)
    if problem := confinement.trial_error(command):
        pytest.skip(problem)
    return Backend("landlock") if namespaces else PORTS_ONLY


@pytest.fixture
def workspace(tmp_path):
    project = paths.data_dir() / "projects" / "shop"
    root = project / "forge"
    scratch = project / "scratch"
    checkout = tmp_path / "checkout"
    for folder in (root / ".git", scratch, checkout / ".git", checkout / "vendor"):
        folder.mkdir(parents=True)
    (checkout / "vendor" / "lib.txt").write_text("vendored")
    (root / "vendor").symlink_to(checkout / "vendor")
    env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "HOME": os.environ["HOME"]}
    return Workspace(root, root, checkout, scratch, env)


async def sh(workspace, backend, script, writable=(), **settings):
    box = Sandbox(workspace, SandboxSettings(**settings), backend)
    argv = box.wrap(["sh", "-c", script], cwd=workspace.cwd, writable=writable)
    return await process.run(argv, cwd=workspace.cwd, env=workspace.env, timeout=60)


async def test_a_write_into_an_installed_package_never_reaches_the_users_copy(workspace, backend):
    packages = workspace.checkout / "node_modules"
    (packages / "tool").mkdir(parents=True)
    (workspace.root / "tool").symlink_to(packages / "tool")
    done = await sh(workspace, backend, "echo cached > tool/cache && cat tool/cache")
    has_overlay = backend.name == "bubblewrap" and confinement._can_overlay(
        backend.program, packages
    )
    assert (done.output == "cached\n") == has_overlay
    assert not (packages / "tool" / "cache").exists()


async def test_writes_land_only_where_they_are_allowed(workspace, backend, tmp_path, home):
    for name in ("outside", "granted", "configured"):
        (tmp_path / name).mkdir()
    (home / ".cache").mkdir()
    allowed = [workspace.root, workspace.scratch, home / ".cache"]
    allowed += [tmp_path / "granted", tmp_path / "configured"]
    refused = [tmp_path / "outside", workspace.checkout, workspace.root / "vendor", home]
    refused += [workspace.checkout / ".git", workspace.root.parent, paths.config_dir()]
    refused += [workspace.root / ".git"] * backend.namespaces
    done = await sh(
        workspace,
        backend,
        "".join(f"touch {folder}/new && echo ok;" for folder in allowed + refused),
        writable=[tmp_path / "granted"],
    )
    assert done.output.count("ok\n") == len(allowed) - 1
    configured = SandboxSettings(writable=(str(tmp_path / "configured"), str(workspace.checkout)))
    script = f"touch {tmp_path}/configured/new {workspace.checkout}/new"
    argv = Sandbox(workspace, configured, backend).wrap(["sh", "-c", script], cwd=workspace.cwd)
    await process.run(argv, cwd=workspace.cwd, env=workspace.env, timeout=60)
    assert [folder for folder in allowed + refused if (folder / "new").exists()] == allowed


async def test_a_cache_that_a_variable_moved_is_writable(workspace, backend, tmp_path, home):
    (tmp_path / "built").mkdir()
    moved = {"GOCACHE": str(tmp_path / "built"), "CCACHE_DIR": str(home)}
    workspace = dataclasses.replace(workspace, env={**workspace.env, **moved})
    await sh(workspace, backend, "touch $GOCACHE/new $CCACHE_DIR/new")
    assert (tmp_path / "built/new").exists() and not (home / "new").exists()


def test_no_variable_sends_a_build_in_the_copy_to_the_users_folders(tmp_path, monkeypatch):
    checkout = tmp_path / "project"
    monkeypatch.setenv("GOCACHE", str(checkout / ".cache"))
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path / "targets"))
    places = (tmp_path / "copy", checkout, checkout, tmp_path / "scratch")
    env = environment.workspace(*places, Path(sys.executable), Settings()).env
    assert env.keys().isdisjoint({"GOCACHE", "CARGO_TARGET_DIR"})


@pytest.mark.parametrize(("folder", "verifies"), [("copy", "false"), ("project", None)])
def test_pnpm_is_told_not_to_install_again_in_the_copy(tmp_path, folder, verifies):
    checkout = tmp_path / "project"
    places = (tmp_path / folder, checkout, checkout, tmp_path / "scratch")
    env = environment.workspace(*places, Path(sys.executable), Settings()).env
    assert env.get("pnpm_config_verify_deps_before_run") == verifies


async def test_keys_and_kourais_own_data_cannot_be_read(workspace, backend, home):
    (home / ".ssh").mkdir()
    secrets = [home / ".ssh" / "id", home / ".netrc", paths.config_file(), paths.log_file()]
    for path in secrets:
        path.write_text("hush")
    done = await sh(workspace, backend, f"cat vendor/lib.txt {' '.join(map(str, secrets))}")
    assert "vendored" in done.output and "hush" not in done.output


async def test_pytest_passes_with_temp_files_and_its_own_server(workspace, backend):
    (workspace.root / "test_it.py").write_text(f"""
import multiprocessing, socket, pytest
def test_normal(tmp_path):
    (tmp_path / "a").write_text("a")
    multiprocessing.Lock()
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
def test_stray():
    open({str(workspace.checkout / "stray")!r}, "w")
""")
    done = await sh(workspace, backend, "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q")
    assert "1 failed, 1 passed" in done.output and "FAILED test_it.py::test_stray" in done.output
    assert not (workspace.checkout / "stray").exists()


async def test_a_server_outside_is_reached_only_when_the_network_is_granted(workspace, backend):
    if backend == PORTS_ONLY or backend.name == "seatbelt":
        pytest.skip("this sandbox shares the machine's loopback")
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f'python -c "import socket; socket.create_connection({server.getsockname()})"'
        assert "Connection refused" in (await sh(workspace, backend, script)).output
        assert (await sh(workspace, backend, script, network=True)).code == 0


ECHO_CLIENT = """
import socket, sys
from concurrent.futures import ThreadPoolExecutor
opened, closed = map(int, sys.argv[1:])
def echo(number):
    sent = bytes([number]) * 100_000
    with socket.create_connection((("127.0.0.1", "localhost")[number % 2], opened)) as line:
        line.sendall(sent)
        line.shutdown(socket.SHUT_WR)
        return line.makefile("rb").read() == sent
print("echoed", sum(ThreadPoolExecutor(50).map(echo, range(100))))
print("others", socket.socket().connect_ex(("127.0.0.1", closed)) != 0)
sys.exit(7)
"""


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
async def test_a_listed_port_is_reached_and_no_other(workspace, backend, host):
    box = Sandbox(workspace, SandboxSettings(), backend)
    if backend == PORTS_ONLY or backend.name == "seatbelt":
        assert not box.can_open_ports and "`sandbox.ports` has no effect" in box.ports_limit
        return
    assert box.can_open_ports, box.ports_limit

    async def echo(reader, writer):
        writer.write(await reader.read())
        writer.close()

    try:
        server = await asyncio.start_server(echo, host, 0)
    except OSError:
        pytest.skip(f"this machine has no {host}")
    (workspace.root / "client.py").write_text(ECHO_CLIENT)
    async with server:
        with socket.create_server(("127.0.0.1", 0)) as other:
            port = server.sockets[0].getsockname()[1]
            script = f"python client.py {port} {other.getsockname()[1]}"
            done = await sh(workspace, backend, script, ports=(port, port))
    assert (done.output, done.code) == ("echoed 100\nothers True\n", 7)


async def test_in_place_the_checkout_is_writable_but_not_its_git(workspace, backend):
    checkout = workspace.checkout
    workspace = dataclasses.replace(workspace, root=checkout, cwd=checkout)
    if not backend.namespaces:
        assert not Sandbox(workspace, SandboxSettings(), backend).available
        return
    await sh(workspace, backend, "touch new .git/new; mv .git moved")
    assert (checkout / "new").exists() and os.listdir(checkout / ".git") == []


async def test_a_missing_program_gives_127(workspace, backend):
    argv = Sandbox(workspace, SandboxSettings(), backend).wrap(["nonesuch"], cwd=workspace.cwd)
    done = await process.run(argv, cwd=workspace.cwd, env=workspace.env, timeout=60)
    assert done.code == 127 and "nonesuch" in done.output


def test_switched_off_it_says_why_and_changes_nothing(workspace):
    box = Sandbox(workspace, SandboxSettings(enabled=False))
    assert (box.available, box.name) == (False, "none") and "sandbox.enabled" in box.reason
    assert box.wrap(["ls"], cwd=workspace.cwd) == ["ls"]


def test_the_seatbelt_profile_puts_inner_places_last(workspace):
    profile = Sandbox(workspace, SandboxSettings(), Backend("seatbelt")).wrap([], cwd=Path())[2]
    hidden = profile.index(f'(deny file-read-data file-write* (subpath "{paths.data_dir()}"))')
    forge = profile.index(f'(allow file-read-data file-write* (subpath "{workspace.root}"))')
    assert hidden < forge < profile.index(f'(deny file-write* (subpath "{workspace.root}/.git"))')


async def test_a_link_in_place_of_the_temp_folder_opens_nothing(workspace, backend):
    (workspace.scratch / "tmp").symlink_to(workspace.checkout)
    assert (await sh(workspace, backend, 'touch "$TMPDIR/new"')).code == 0
    assert sorted(os.listdir(workspace.checkout)) == [".git", "vendor"]


async def test_an_environment_inside_the_cache_stays_read_only(workspace, backend, home):
    environment = home / ".cache" / "envs" / "shop"
    (environment / "bin").mkdir(parents=True)
    (environment / "pyvenv.cfg").touch()
    env = {**workspace.env, "PATH": f"{environment / 'bin'}:{os.defpath}"}
    await sh(dataclasses.replace(workspace, env=env), backend, f"touch {environment}/new")
    assert not (environment / "new").exists()


def test_a_real_sandbox_passes_the_self_test(backend):
    assert confinement.self_test_error(backend) == ""


async def test_a_unix_socket_works_though_the_data_folders_path_is_long(workspace, backend):
    scratch = workspace.scratch / "Application Support" / ("long" * 30)
    scratch.mkdir(parents=True)
    script = (
        "import os, socket, tempfile; path = os.path.realpath(tempfile.mkdtemp()) + '/a.sock';"
        "server = socket.socket(socket.AF_UNIX); server.bind(path); server.listen();"
        "socket.socket(socket.AF_UNIX).connect(path)"
    )
    workspace = dataclasses.replace(workspace, scratch=scratch)
    done = await sh(workspace, backend, f'python -c "{script}"')
    assert done.code == 0, done.output
