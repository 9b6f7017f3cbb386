"""Wraps a command so that the operating system confines it to the forge."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.sandbox import access, overlays, seatbelt, short_temporary
from kourai_tui.sandbox.access import AccessPlan
from kourai_tui.sandbox.loopback import SharedLoopback, own_loopback_command
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state.settings import SandboxSettings

LANDLOCK = (sys.executable, "-I", "-S", str(Path(__file__).with_name("landlock.py")))
# Everything read-only, with devices and processes of its own. Each command adds its own mounts.
BUBBLEWRAP = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--cap-drop", "ALL"),
    *("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"),
)
# /run is emptied for its sockets (Docker, D-Bus, agents); these parts of it are plain files.
KEPT_IN_RUN = ("current-system", "opengl-driver", "systemd/resolve/stub-resolv.conf")
TMPDIR_NAME = "kourai-tmp"
_TRIAL_SECONDS = 10
# Run in a stand-in forge. `$1` is a stand-in checkout.
_SELF_TEST = """
echo ok > new && cat new > /dev/null || { echo "it could not write to the forge" >&2; exit 1; }
echo ok > "$TMPDIR/new" || { echo "it could not write a temporary file" >&2; exit 1; }
if (echo ok > "$1/new") 2> /dev/null; then echo "it did not protect the checkout" >&2; exit 1; fi
"""


@dataclass(frozen=True)
class Backend:
    """A way to confine commands.

    Attributes:
        name: `bubblewrap`, `landlock` or `seatbelt`; empty where there is none.
        reason: What it lacks, or why there is none.
        program: The path of `bwrap`.
        namespaces: False for Landlock where user namespaces are blocked.
    """

    name: str = ""
    reason: str = ""
    program: str = ""
    namespaces: bool = True


class Sandbox:
    """The confinement of one workspace. The first use probes the machine, once per process."""

    def __init__(
        self, workspace: Workspace, settings: SandboxSettings, backend: Backend | None = None
    ) -> None:
        self._workspace = workspace
        self._settings = settings
        self._given = backend
        self._shared_loopback: SharedLoopback | None = None
        self._sharing = threading.Lock()

    @functools.cached_property
    def _backend(self) -> Backend:
        if not self._settings.enabled:
            return Backend(reason="it is switched off by sandbox.enabled = false")
        backend = self._given or find_backend()
        root = self._workspace.root
        if not backend.namespaces and root == self._workspace.checkout and (root / ".git").exists():
            return Backend(reason="Landlock cannot protect .git in place; install bubblewrap")
        return backend

    @property
    def available(self) -> bool:
        """Whether commands are confined at all."""
        return bool(self._backend.name)

    @property
    def name(self) -> str:
        """`bubblewrap`, `landlock`, `seatbelt` or `none`."""
        return self._backend.name or "none"

    @property
    def reason(self) -> str:
        """Why there is no sandbox, or what this one lacks. Empty when it is whole."""
        return self._backend.reason

    @property
    def closes_loopback(self) -> bool:
        """Whether commands are kept from servers on the machine's loopback, unless granted."""
        return self.name in ("bubblewrap", "landlock") and not self._settings.network

    @property
    def can_open_ports(self) -> bool:
        """Whether `sandbox.ports` opens the ports that it names, and leaves the others closed.

        The first use tries it, which blocks. If not, `ports_limit` says why.
        """
        return not self.ports_limit

    @property
    def ports_limit(self) -> str:
        """A sentence on why single ports cannot be opened here. Empty where they can."""
        if not self.available or self._settings.network:
            return "`sandbox.ports` has no effect, because the whole network is open to commands."
        if self.name == "seatbelt":
            return "`sandbox.ports` has no effect, because Seatbelt leaves all loopback ports open."
        if not self._backend.namespaces:
            return (
                "Landlock without user namespaces cannot open single loopback ports, so "
                "`sandbox.ports` has no effect: install bubblewrap, or set `sandbox.network`."
            )
        if error := _loopback_error(self._backend):
            return (
                f"This sandbox cannot open single loopback ports ({error}), so "
                "`sandbox.ports` has no effect: set `sandbox.network = true` instead."
            )
        return ""

    def share_loopback(self) -> SharedLoopback | None:
        """Have all commands from here on run on one loopback, until `close`. It blocks.

        Returns None where this sandbox has no such loopback to give.
        """
        with self._sharing:
            is_shared = self._shared_loopback and self._shared_loopback.alive
            if not is_shared and self.can_open_ports:
                creator = _namespace_creator(self._backend)
                self._shared_loopback = SharedLoopback(creator, self._settings.ports)
            return self._shared_loopback

    def close(self) -> None:
        """End the shared loopback, if there is one. It blocks."""
        with self._sharing:
            if self._shared_loopback:
                self._shared_loopback.close()
            self._shared_loopback = None

    def wrap(self, argv: Sequence[str], *, cwd: Path, writable: Sequence[Path] = ()) -> list[str]:
        """Return the command line that runs `argv` confined, or `argv` if there is no sandbox.

        The command may also write to the folders in `writable`, which must exist.
        """
        if not self.available:
            return list(argv)
        workspace = self._workspace
        loopback = self._loopback_command()
        # A command that is given a loopback is cut off already, and keeps the network that it has.
        network = self._settings.network or bool(loopback)
        temporary = self._make_temporary_folder()
        short = None if self.name == "bubblewrap" else short_temporary.folder_for(workspace.scratch)
        if short and self.name == "landlock":
            writable = [*writable, short]
        rules = access.plan(workspace, self._settings.writable, writable)
        env = {"TMPDIR": str(short or temporary / TMPDIR_NAME)}
        if not access.user_cache(workspace).is_dir():
            env["XDG_CACHE_HOME"] = str(workspace.scratch / "cache")
        if self.name == "bubblewrap":
            # A short name, because the path of a Unix socket may have only 107 bytes.
            env["TMPDIR"] = f"/tmp/{TMPDIR_NAME}"
            prefix = self._bubblewrap_command(rules, temporary, argv, cwd, network)
        elif self.name == "landlock":
            whole = [workspace.root, workspace.scratch, *writable]
            prefix = landlock_command(rules, whole, network, self._backend.namespaces)
        else:
            own = [workspace.root.resolve(), workspace.scratch.resolve(), Path(env["TMPDIR"])]
            prefix = [seatbelt.PROGRAM, "-p", seatbelt.profile(rules, network=network, sockets=own)]
        set_variables = ["/usr/bin/env", *(f"{name}={value}" for name, value in env.items())]
        # The shell gives a missing program its usual message and the code 127.
        through_shell = ["/bin/sh", "-c", 'exec "$@"', "sh"]
        return [*loopback, *prefix, *set_variables, *through_shell, *argv]

    def _loopback_command(self) -> list[str]:
        """Return the words that give a command its loopback; none if an empty one will do."""
        if self._shared_loopback and self._shared_loopback.alive:
            return self._shared_loopback.join_command()
        if self._settings.ports and self.can_open_ports:
            return own_loopback_command(_namespace_creator(self._backend), self._settings.ports)
        return []

    def _make_temporary_folder(self) -> Path:
        """Return the folder that stands in for /tmp, with the commands' TMPDIR inside it."""
        temporary = self._workspace.scratch / "tmp"
        for folder in (temporary, temporary / TMPDIR_NAME):
            # A link left here by one command would open its target to the next.
            if folder.is_symlink() or folder.is_file():
                folder.unlink(missing_ok=True)
            folder.mkdir(parents=True, exist_ok=True)
        return temporary

    def _bubblewrap_command(
        self, rules: AccessPlan, temporary: Path, argv: Sequence[str], cwd: Path, network: bool
    ) -> list[str]:
        needed = [cwd, *(path for path, _ in rules), *self._program_places(argv)]
        words = [self._backend.program, *BUBBLEWRAP]
        words += _private_tmp_and_run(temporary, needed)
        words += _mounts_for(rules, temporary)
        for folder in overlays.package_folders(self._workspace, rules):
            if _can_overlay(self._backend.program, folder):
                words += overlays.options(folder)
        if not network:
            words.append("--unshare-net")
        return [*words, "--chdir", str(cwd), "--"]

    def _program_places(self, argv: Sequence[str]) -> list[Path]:
        """Places that the command is loaded from, with the targets of their links."""
        folders = access.search_paths(self._workspace)
        places = [Path.home(), Path(sys.prefix), Path(__file__), *folders]
        places += [folder / "python" for folder in folders]
        places += [Path(word) for word in argv if os.path.isabs(word) and os.path.exists(word)]
        return places + [Path(os.path.realpath(place)) for place in places]


@functools.cache
def _can_overlay(program: str, folder: Path) -> bool:
    """Whether this bubblewrap, the kernel and the folder's file system allow an overlay on it."""
    return not trial_error([program, *BUBBLEWRAP, *overlays.options(folder)])


def _namespace_creator(backend: Backend) -> list[str]:
    """Return the words that run a command in a new network namespace, with its own process id."""
    if backend.name == "bubblewrap":
        return [backend.program, "--ro-bind", "/", "/", "--unshare-net"]
    return landlock_command([], [], network=False, namespaces=True)


@functools.cache
def _loopback_error(backend: Backend) -> str:
    """Start the sandbox inside a loopback made for it. Return what went wrong, if anything."""
    if backend.name == "bubblewrap":
        sandbox = [backend.program, *BUBBLEWRAP]
    else:
        sandbox = landlock_command([], [], network=True, namespaces=True)
    return trial_error([*own_loopback_command(_namespace_creator(backend), ()), *sandbox])


def _private_tmp_and_run(temporary: Path, needed: list[Path]) -> list[str]:
    """Return bubblewrap's options that replace /tmp and /run, and put back what is needed there."""
    words = ["--bind", str(temporary), "/tmp"]
    put_back = set()
    for path in needed:
        if path.parts[:2] == ("/", "tmp") and len(path.parts) > 2:
            put_back.add(Path("/tmp", path.parts[2]))
    if os.path.isdir("/run"):
        words += ["--tmpfs", "/run"]
        put_back.update(Path("/run", name) for name in KEPT_IN_RUN)
        resolver_config = os.path.realpath("/etc/resolv.conf")
        if resolver_config.startswith("/run/"):
            put_back.add(Path(resolver_config))
    for path in sorted(filter(os.path.exists, put_back)):
        words += ["--ro-bind", str(path), str(path)]
    return words


def _mounts_for(rules: AccessPlan, temporary: Path) -> list[str]:
    """Return bubblewrap's options that give each place its access."""
    words = []
    # A hidden folder is made read-only last, after the places inside it have been mounted.
    last = []
    for path, level in rules:
        if level == "write":
            words += ["--bind", str(path), str(path)]
        elif level == "read":
            words += ["--ro-bind", str(path), str(path)]
        elif path.is_dir():
            words += ["--tmpfs", str(path)]
            last += ["--remount-ro", str(path)]
        else:
            words += ["--ro-bind", os.devnull, str(path)]
    # As a mount point, the temporary folder cannot be swapped while another command starts.
    return [*words, "--bind", str(temporary), str(temporary), *last]


def landlock_command(
    rules: AccessPlan, whole: list[Path], network: bool, namespaces: bool
) -> list[str]:
    """Return the words that go before a command to run it under landlock.py."""
    policy = {
        "rules": {str(path): level for path, level in rules},
        "whole": [str(path) for path in whole],
        "network": network,
        "namespaces": namespaces,
    }
    return [*LANDLOCK, json.dumps(policy)]


@functools.cache
def find_backend() -> Backend:
    """Return the best confinement that works on this machine, by trying each."""
    if sys.platform == "darwin":
        if error := self_test_error(Backend("seatbelt")):
            return Backend(reason=f"Seatbelt failed its self-test: {error}")
        return Backend("seatbelt")
    if sys.platform != "linux":
        return Backend(reason=f"Kourai has no sandbox for {sys.platform}")
    bubblewrap_error = "it is not installed"
    if program := shutil.which("bwrap"):
        bubblewrap_error = trial_error([program, *BUBBLEWRAP, "--unshare-net"])
        if not bubblewrap_error:
            return Backend("bubblewrap", program=program)
    # With one rule, so that mounting is tried too.
    one_rule: AccessPlan = [(Path("/usr"), "read")]
    if not trial_error(landlock_command(one_rule, [], network=False, namespaces=True)):
        return Backend("landlock")
    landlock_error = trial_error(landlock_command([], [], network=False, namespaces=False))
    if not landlock_error:
        lack = "without bubblewrap, only TCP is limited and the forge's own .git is writable"
        return Backend("landlock", reason=lack, namespaces=False)
    return Backend(reason=f"bubblewrap: {bubblewrap_error}; {landlock_error}. Install bubblewrap")


def self_test_error(backend: Backend) -> str:
    """Confine a harmless command as any other is, in throwaway folders. Return what went wrong."""
    try:
        with tempfile.TemporaryDirectory(prefix="kourai-") as name:
            folder = Path(name).resolve()
            forge, checkout, scratch = (folder / part for part in ("forge", "checkout", "scratch"))
            for place in (forge / ".git", checkout, scratch):
                place.mkdir(parents=True)
            workspace = Workspace(forge, forge, checkout, scratch, {})
            command = ["/bin/sh", "-c", _SELF_TEST, "sh", str(checkout)]
            sandbox = Sandbox(workspace, SandboxSettings(), backend)
            return _error_of(sandbox.wrap(command, cwd=forge), forge)
    except OSError as error:
        return str(error)


def trial_error(prefix: list[str]) -> str:
    """Run a command that does nothing under `prefix`. Return what went wrong, if anything."""
    return _error_of([*prefix, "/bin/sh", "-c", ":"])


def _error_of(argv: list[str], cwd: Path | None = None) -> str:
    try:
        done = subprocess.run(
            argv,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={},
            timeout=_TRIAL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if done.returncode == 0:
        return ""
    return done.stderr.decode(errors="replace").strip() or "failed"
