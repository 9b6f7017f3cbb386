import asyncio
import getpass
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from kourai_tui.state.settings import Permissions, Settings
from kourai_tui.tools import registry
from kourai_tui.tools.builtin.ssh import Connect, SshSession
from tests.support.serving import free_port

SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin")


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """A real sshd under three names: one whose key is known, one unknown and one changed."""
    if not (SSHD and shutil.which("ssh")):
        pytest.skip("OpenSSH's server and client are not installed")
    folder = tmp_path_factory.mktemp("sshd")
    port = free_port()
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / name], check=True)
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nUsePAM no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nStrictModes no\nPasswordAuthentication no\n"
        f"PermitUserRC no\nSetEnv HOME={folder}\n"
    )
    keys = {"known": "host", "changed": "user"}
    known = (f"{alias} {(folder / f'{key}.pub').read_text()}" for alias, key in keys.items())
    (folder / "known_hosts").write_text("".join(known))
    hosts = "".join(f"Host {n}\nHostKeyAlias {n}\n" for n in ("known", "unknown", "changed"))
    (folder / "config").write_text(
        f"{hosts}Host *\nHostName 127.0.0.1\nPort {port}\nIdentityFile {folder}/user\n"
        f"IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {folder}/known_hosts\n"
        "GlobalKnownHostsFile none\nStrictHostKeyChecking no\nKexAlgorithms curve25519-sha256\n"
    )
    if os.geteuid() == 0:  # as root, sshd does not start without this empty folder
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    with subprocess.Popen([SSHD, "-D", "-f", folder / "sshd_config", "-E", folder / "log"]) as sshd:
        try:
            while True:
                assert sshd.poll() is None, (folder / "log").read_text()
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.02)
            names = {"box": "known", "prod-1": "known", "new": "unknown", "moved": "changed"}
            yield {name: f"-F {folder}/config {host}" for name, host in names.items()}
        finally:
            sshd.terminate()


@pytest.fixture
def remote(make, machines):
    return make(Settings(machines=machines, mode="bypass"))


def test_the_remote_tools_exist_only_once_something_is_configured():
    def names(**settings):
        return [t.name for t in registry.available(Settings(**settings)) if t.category == "Remote"]

    assert not names()
    every = ["connect", "ssh_session", "ask_agent", "ask_agent_stream", "ask_agents"]
    assert names(machines={"a": "a"}) == names(agents={"puck": "127.0.0.1:1"}) == every


@pytest.mark.slow
async def test_a_machine_is_listed_identified_and_given_commands(remote):
    assert "machine box:" in await remote.ok("connect", action="list")
    assert f"{getpass.getuser()}@" in await remote.ok("connect", action="whoami", machine="box")
    command = 'echo "over ${SSH_CONNECTION%% *}"; echo oops >&2; exit 3'
    text = await remote.error("connect", action="exec", machine="box", command=command)
    assert "over 127.0.0.1" in text and "oops" in text and text.endswith("[exit 3.]")
    assert "There are: box" in await remote.error("connect", action="whoami", machine="other")
    assert "exec needs command" in await remote.error("connect", action="exec", machine="box")


@pytest.mark.parametrize("machine", ["new", "moved"])
async def test_a_host_key_is_checked_even_where_the_config_says_not_to(remote, machine):
    assert "key not verified" in await remote.error("connect", action="whoami", machine=machine)
    assert "key not verified" in await remote.error("ssh_session", machine=machine, command="true")


@pytest.mark.slow
async def test_a_file_is_shared_both_ways_byte_for_byte(remote, tmp_path):
    data = os.urandom(200_000)
    there = tmp_path / "it's $HOME.bin"
    remote.put("a.bin", data)
    share = {"action": "share", "machine": "box", "remote_path": str(there)}
    await remote.ok("connect", **share, path="a.bin")
    await remote.ok("connect", **share, path="back/b.bin", download=True)
    assert there.read_bytes() == (remote.root / "back/b.bin").read_bytes() == data
    assert "exists" in await remote.error("connect", **share, path="a.bin", download=True)
    there.unlink()
    assert "No such file" in await remote.error("connect", **share, path="c.bin", download=True)
    assert not (remote.root / "c.bin").exists()


@pytest.mark.slow
async def test_a_session_keeps_its_folder_and_variables_until_it_ends(remote, tmp_path):
    async def run(command, **more):
        return (await remote.call("ssh_session", machine="box", command=command, **more)).text

    await run(f"cd {tmp_path} && COLOUR=bronze")
    assert "[exit 2.]" in await run("echo 'unclosed")
    assert await run('cat; printf "$PWD $COLOUR"') == f"{tmp_path} bronze\n[exit 0.]"
    assert "timed out" in await run("sleep 1", timeout=0.2)
    assert await run('echo "<$COLOUR>"') == "<>\n[exit 0.]"
    assert "[exit 4. The shell has ended" in await run("exit 4")


async def test_closing_the_toolbox_ends_the_remote_shell(remote):
    pid = (await remote.ok("ssh_session", machine="box", command="echo $$")).split()[0]
    await remote.box.close()
    async with asyncio.timeout(20):
        while subprocess.run(["ps", "-o", "stat=", pid], capture_output=True).stdout.strip(
            b"Zs \n"
        ):
            await asyncio.sleep(0.05)


def test_rules_name_a_target_and_the_floor_holds_on_other_machines(make):
    deny = ("connect(exec:prod-*)", "read_file(private/*)")
    rules = Permissions(deny=deny, allow=("connect(*:box)",))
    gate = make(Settings(permissions=rules)).box.gate

    def verdict(tool, kind, **arguments):
        return gate.judge(tool, kind(**arguments).claim()).action

    def on(machine, command="uptime"):
        return verdict("connect", Connect, action="exec", machine=machine, command=command)

    def shared(path):
        share = {"action": "share", "machine": "box", "remote_path": "x"}
        return verdict("connect", Connect, **share, path=path)

    assert [on("prod-1"), on("box"), on("staging")] == ["deny", "allow", "ask"]
    assert verdict("ssh_session", SshSession, machine="prod-1", command="uptime") == "deny"
    assert verdict("ssh_session", SshSession, machine="box", command="uptime") == "ask"
    assert on("box", "git push") == on("box", "cat .env") == "deny"
    assert [shared(p) for p in ("a.txt", ".env", "../a", "private/a")] == ["allow", *["deny"] * 3]
