"""The floor: the checks on paths and commands that no rule and no mode can switch off."""

import os
import re
from pathlib import Path

from kourai_tui.sandbox import access
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.tools.base import ToolError
from kourai_tui.tools.permissions.shellwords import ShellScript, SimpleCommand

_ENV_FILE = re.compile(r"(?i)\.env(?:rc|\..*)?")
_ENV_SAMPLE = re.compile(r"(?i).*\.(?:example|sample|template|dist|defaults)")
_LIBRARIES = {"site-packages", "dist-packages", "node_modules"}
_NEVER_OPENS_FILES = {"echo", "printf", "ls", "test", "[", "[[", "stat"}
_CHANGES_OPERANDS = {
    "rm",
    "mv",
    "tee",
    "touch",
    "mkdir",
    "rmdir",
    "truncate",
    "chmod",
    "chown",
    "shred",
}
_COPIES_TO_LAST_OPERAND = {"cp", "ln", "install", "rsync"}
_DISK_AS_OUTPUT = re.compile(r"of=/dev/(?:sd|hd|vd|nvme|disk|mmcblk)")
_MAX_PATH = 4096
_GIT_OPTIONS_WITH_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}


class Refused(ToolError):
    """The gate stopped a call."""


class Floor:
    """The fixed checks for one workspace. A check that fails raises `Refused`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._home = Path(os.path.realpath(Path.home()))
        self._key_places = access.key_places()
        # Keys that lie in the checkout are as secret under their name in the forge.
        self._key_places += [
            workspace.root / place.relative_to(workspace.checkout)
            for place in self._key_places
            if workspace.checkout in place.parents
        ]
        self._kourai_places = access.kourai_places()

    def show(self, path: Path | str) -> str:
        """Return a path as the model should write it. Bytes that are not UTF-8 become escapes."""
        relative = os.path.relpath(path, self._workspace.cwd)
        return os.fsencode(relative).decode(errors="backslashreplace")

    def locate(self, raw: str, *, write: bool, follow: bool = True) -> Path:
        """Resolve a path that a model gave to a file tool, and refuse one that is off limits.

        With `follow` off, a symlink at the end of the path is itself the target.
        """
        if "\0" in raw:
            raise Refused("A path cannot hold a NUL character.")
        root = self._workspace.root
        given = self._workspace.cwd / os.path.expanduser(raw)
        if follow or given.name in ("", ".."):
            path = Path(os.path.realpath(given))
        else:
            path = Path(os.path.realpath(given.parent), given.name)
        if not path.is_relative_to(root):
            if not write and _LIBRARIES.intersection(path.parts):
                raise Refused(f"{raw} is outside the forge. Read a library with a command.")
            if Path(os.path.normpath(given)).is_relative_to(root):
                raise Refused(
                    f"{raw} is a link that leads out of the forge, where file tools cannot go."
                )
            self._keep_out_of_checkout(path)
            raise Refused(f"{raw} is outside the forge. Use a path relative to the project.")
        if write:
            self._keep_out_of_git(path)
        if self.is_secret(path) or (_is_env_file(given) and not path.is_dir()):
            raise _secret_refusal(raw)
        return path

    def is_secret(self, path: Path) -> bool:
        """Whether the path is a `.env` file, or lies in a key folder or one of Kourai's own."""
        workspace = self._workspace
        if _is_env_file(path) and not os.path.isdir(path):
            return True
        root = workspace.root
        if path.is_relative_to(root) and access.KEY_FOLDERS & set(path.relative_to(root).parts):
            return True
        # The forge lies in Kourai's data folder, and a checkout may too. That does not make
        # their files secret.
        work_folders = (root, workspace.scratch, workspace.checkout)
        holders = [folder for folder in work_folders if _is_within(path, folder)]
        for place in (*self._key_places, *self._kourai_places):
            if _is_within(path, place) and not any(_is_within(folder, place) for folder in holders):
                return True
        return False

    def check(self, script: ShellScript) -> None:
        """Refuse a command that plainly does something forbidden.

        This catches only the plain spellings. The sandbox is what holds against the others.
        """
        if script.fork_bomb:
            raise Refused("That is a fork bomb.")
        cwd = self._workspace.cwd
        for command in script.commands:
            for form in command.unwrapped():
                self._check_command(form, cwd)
            if command.words and command.words[0] in ("cd", "pushd"):
                destination = command.words[-1] if len(command.words) > 1 else "~"
                cwd = self._resolve(destination, cwd)
                self._keep_out_of_checkout(cwd)
        for word in script.reads:
            self._check_read(word, cwd)
        for word in script.writes:
            self._check_write(self._resolve(word, cwd))

    def check_remote(self, script: ShellScript) -> None:
        """Check a command for another machine, where any `.env` that it names may exist."""
        self.check(script)
        named = list(script.reads)
        for command in script.commands:
            if command.words and command.words[0] not in _NEVER_OPENS_FILES:
                named += command.words[1:]
        for word in named:
            if _is_env_file(Path(word)):
                raise _secret_refusal(word)

    def stays_inside(self, word: str) -> bool:
        """Whether a redirection plainly goes to the forge or to nowhere."""
        if word in ("/dev/null", "/dev/stderr"):
            return True
        if "$" in word or "`" in word:
            return False
        return _is_within(self._resolve(word, self._workspace.cwd), self._workspace.root)

    def _check_command(self, command: SimpleCommand, cwd: Path) -> None:
        program, *arguments = command.words
        if program == "git":
            self._check_git(arguments)
        if program == "kourai" and "accept" in arguments:
            raise Refused("Only the user accepts or commits a result.")
        self._check_wipe(program, arguments, cwd)
        if program not in _NEVER_OPENS_FILES and "check-ignore" not in arguments:
            for word in _operands(arguments):
                self._check_read(word, cwd)
        for word in _written_operands(program, arguments):
            # Removing one of the forge's links does not touch what it points to.
            if program in ("rm", "mv") and os.path.islink(os.path.join(cwd, word)):
                continue
            self._check_write(self._resolve(word, cwd))

    def _check_wipe(self, program: str, arguments: list[str], cwd: Path) -> None:
        """Refuse to destroy the home folder, a folder above it, or a disk."""
        if _is_recursive_change(program, arguments):
            targets = _operands(arguments)
            if program == "find":
                targets = targets[:1]
            for word in targets:
                # `~/*` and `~/.*` empty the folder as surely as `~` does.
                folder = re.sub(r"(^|/)\.?\*$", r"\1", word)
                if self._home.is_relative_to(self._resolve(folder, cwd)):
                    raise Refused("That would wipe the home folder or the whole disk.")
        overwrites_disk = program == "dd" and any(map(_DISK_AS_OUTPUT.match, arguments))
        if overwrites_disk or program.startswith("mkfs"):
            raise Refused("That would wipe a disk.")

    def _check_git(self, words: list[str]) -> None:
        while words and words[0].startswith("-"):
            option_length = 2 if words[0] in _GIT_OPTIONS_WITH_VALUE else 1
            words = words[option_length:]
        verb, *rest = words or [""]
        if verb in ("push", "send-pack"):
            raise Refused("Kourai never pushes. That is the user's job.")
        if verb == "stash" and rest[:1] not in (["list"], ["show"]):
            raise Refused("The stash is the user's. See the old code with git show HEAD:PATH.")
        makes_tag = verb == "tag" and bool(rest) and {"-l", "--list"}.isdisjoint(rest)
        in_place = self._workspace.root == self._workspace.checkout
        if in_place and (verb == "commit" or makes_tag):
            raise Refused("No agent commits or tags in the user's repository.")

    def _check_read(self, word: str, cwd: Path) -> None:
        place = self._resolve(word, cwd)
        # The name counts even where it is a link to a file with another name.
        if _is_env_file(Path(word)) and os.path.isfile(place):
            raise _secret_refusal(word)
        # A `.env` that does not exist has nothing to give away, and may be only a search pattern.
        if _is_env_file(place) and not os.path.exists(place):
            return
        if self.is_secret(place):
            raise _secret_refusal(word)

    def _check_write(self, place: Path) -> None:
        self._keep_out_of_checkout(place)
        if _is_within(place, self._workspace.root):
            self._keep_out_of_git(place)

    def _keep_out_of_checkout(self, path: Path) -> None:
        root = self._workspace.root
        checkout = self._workspace.checkout
        if _is_within(path, root) or _is_within(path, self._workspace.scratch):
            return
        if _is_within(path, checkout):
            raise Refused(
                f"{path} is in the user's own checkout, and you work in a copy of it. "
                f"Use the relative path {self.show(root / path.relative_to(checkout))}."
            )

    def _keep_out_of_git(self, path: Path) -> None:
        if ".git" in (name.lower() for name in path.relative_to(self._workspace.root).parts):
            raise Refused("Nothing may be written into .git.")

    def _resolve(self, word: str, cwd: Path) -> Path:
        """Return the real path that a shell word names. Of the variables, only HOME is known."""
        word = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: str(self._home), word)
        return Path(os.path.realpath(cwd / word.replace("\0", "")[:_MAX_PATH]))


def _secret_refusal(name: str) -> Refused:
    return Refused(f"{name} may hold secrets, so it is off limits. Do without it.")


def _is_within(path: Path, folder: Path) -> bool:
    """Whether the path is the folder or lies in it. Faster than `Path.is_relative_to`."""
    return f"{path}/".startswith(f"{folder}/")


def _is_env_file(path: Path) -> bool:
    return bool(_ENV_FILE.fullmatch(path.name)) and not _ENV_SAMPLE.fullmatch(path.name)


def _operands(arguments: list[str]) -> list[str]:
    return [word for word in arguments if not word.startswith("-")]


def _written_operands(program: str, arguments: list[str]) -> list[str]:
    """Return the paths that a well-known program would change."""
    edits_in_place = program == "sed" and any(
        word.startswith(("-i", "--in-place")) for word in arguments
    )
    if edits_in_place or program in _CHANGES_OPERANDS:
        return _operands(arguments)
    if program in _COPIES_TO_LAST_OPERAND:
        return _operands(arguments)[-1:]
    return []


def _is_recursive_change(program: str, words: list[str]) -> bool:
    if program == "find":
        return "-delete" in words
    recursive = any(re.fullmatch(r"-[a-zA-Z]*[rR][a-zA-Z]*|--recursive", word) for word in words)
    return program in ("rm", "chmod", "chown") and recursive
