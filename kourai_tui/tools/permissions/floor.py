"""What no rule and no mode can allow."""

import os
import re
from pathlib import Path

from kourai_tui.sandbox import access
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.tools.base import ToolError
from kourai_tui.tools.permissions.shellwords import ShellScript, SimpleCommand

_ENV_FILE = re.compile(r"(?i)\.env(?:rc|\..*)?")
_ENV_SAMPLE = re.compile(r"(?i).*\.(?:example|sample|template|dist|defaults)")
_KEY_FOLDERS = {".ssh", ".gnupg", ".aws"}
_LIBRARIES = {"site-packages", "dist-packages", "node_modules"}
_NAMES_ONLY = {"echo", "printf", "ls", "test", "[", "[[", "stat"}
_CHANGERS = {"rm", "mv", "tee", "touch", "mkdir", "rmdir", "truncate", "chmod", "chown", "shred"}
_GIT_OPTIONS_WITH_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}


class Refused(ToolError):
    """The gate stopped a call."""


class Floor:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._home = Path(os.path.realpath(Path.home()))
        self._keys = access.key_places()
        self._private = access.kourai_places()

    def show(self, path: Path | str) -> str:
        """A path as the model should write it. Bytes that are not UTF-8 become escapes."""
        relative = os.path.relpath(path, self._workspace.cwd)
        return os.fsencode(relative).decode(errors="backslashreplace")

    def locate(self, raw: str, *, write: bool, follow: bool = True) -> Path:
        """The real place that `raw` names, if a file tool may go there."""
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
        if self.is_secret(path) or (_is_env(given) and not path.is_dir()):
            raise _secret(raw)
        return path

    def is_secret(self, path: Path) -> bool:
        root = self._workspace.root
        if _is_env(path) and not os.path.isdir(path):
            return True
        if path.is_relative_to(root) and _KEY_FOLDERS & set(path.relative_to(root).parts):
            return True
        # The forge lies in Kourai's data folder, and a checkout may too.
        own = [p for p in (root, self._workspace.scratch, self._workspace.checkout) if _in(path, p)]
        return any(
            _in(path, place) and not any(_in(folder, place) for folder in own)
            for place in (*self._keys, *self._private)
        )

    def check(self, script: ShellScript) -> None:
        """Catches the plain spellings. The sandbox is what holds against the others."""
        if script.fork_bomb:
            raise Refused("That is a fork bomb.")
        cwd = self._workspace.cwd
        for part in script.parts:
            for form in part.forms():
                self._check_part(form, cwd)
            if part.words[:1] in (("cd",), ("pushd",)):
                cwd = self._place(part.words[-1] if part.words[1:] else "~", cwd)
                self._keep_out_of_checkout(cwd)
        for word in script.reads:
            self._check_read(word, cwd)
        for word in script.writes:
            self._check_write(self._place(word, cwd))

    def check_elsewhere(self, script: ShellScript) -> None:
        """For another machine, where nothing here can tell whether a named `.env` exists."""
        self.check(script)
        parts = (part for part in script.parts if part.words and part.words[0] not in _NAMES_ONLY)
        for word in (*script.reads, *(word for part in parts for word in part.words[1:])):
            if _is_env(Path(word)):
                raise _secret(word)

    def stays_inside(self, word: str) -> bool:
        """Whether a redirection plainly goes to the forge or to nowhere."""
        inside = _in(self._place(word, self._workspace.cwd), self._workspace.root)
        return word in ("/dev/null", "/dev/stderr") or (inside and not re.search(r"[$`]", word))

    def _check_part(self, part: SimpleCommand, cwd: Path) -> None:
        program, *rest = part.words
        operands = [word for word in rest if not word.startswith("-")]
        if program == "git":
            self._check_git(rest)
        if _wipes(program, rest):
            for word in operands[:1] if program == "find" else operands:
                if self._home.is_relative_to(self._place(re.sub(r"(^|/)\.?\*$", r"\1", word), cwd)):
                    raise Refused("That would wipe the home folder or the whole disk.")
        disks = (re.match(r"of=/dev/(?:sd|hd|vd|nvme|disk|mmcblk)", word) for word in rest)
        if program.startswith("mkfs") or (program == "dd" and any(disks)):
            raise Refused("That would wipe a disk.")
        if program not in _NAMES_ONLY and "check-ignore" not in rest:
            for word in operands:
                self._check_read(word, cwd)
        in_place = program == "sed" and any(word.startswith(("-i", "--in-place")) for word in rest)
        copies = program in ("cp", "ln", "install", "rsync")
        for word in operands if program in _CHANGERS or in_place else operands[-1:] * copies:
            place = self._place(word, cwd)
            # Removing one of the forge's links does not touch what it points to.
            if not (program in ("rm", "mv") and os.path.islink(os.path.join(cwd, word))):
                self._check_write(place)

    def _check_git(self, words: list[str]) -> None:
        while words and words[0].startswith("-"):
            words = words[2 if words[0] in _GIT_OPTIONS_WITH_VALUE else 1 :]
        verb, *rest = words or [""]
        if verb in ("push", "send-pack"):
            raise Refused("Kourai never pushes. That is the user's job.")
        if verb == "stash" and rest[:1] not in (["list"], ["show"]):
            raise Refused("The stash is the user's. See the old code with git show HEAD:PATH.")
        makes_tag = verb == "tag" and bool(rest) and not {"-l", "--list"} & set(rest)
        if (verb == "commit" or makes_tag) and self._workspace.root == self._workspace.checkout:
            raise Refused("Kourai never commits or tags in the user's repository.")

    def _check_read(self, word: str, cwd: Path) -> None:
        place = self._place(word, cwd)
        named = _is_env(Path(word)) and os.path.isfile(place)
        if named or (self.is_secret(place) and (os.path.exists(place) or not _is_env(place))):
            raise _secret(word)

    def _check_write(self, place: Path) -> None:
        self._keep_out_of_checkout(place)
        if _in(place, self._workspace.root):
            self._keep_out_of_git(place)

    def _keep_out_of_checkout(self, path: Path) -> None:
        root, checkout = self._workspace.root, self._workspace.checkout
        if _in(path, checkout) and not _in(path, root) and not _in(path, self._workspace.scratch):
            raise Refused(
                f"{path} is in the user's own checkout, and you work in a copy of it. "
                f"Use the relative path {self.show(root / path.relative_to(checkout))}."
            )

    def _keep_out_of_git(self, path: Path) -> None:
        if ".git" in (name.lower() for name in path.relative_to(self._workspace.root).parts):
            raise Refused("Nothing may be written into .git.")

    def _place(self, word: str, cwd: Path) -> Path:
        word = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: str(self._home), word)
        return Path(os.path.realpath(cwd / word.replace("\0", "")[:4096]))


def _secret(name: str) -> Refused:
    return Refused(f"{name} may hold secrets, so it is off limits. Do without it.")


def _in(path: Path, folder: Path) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _is_env(path: Path) -> bool:
    return bool(_ENV_FILE.fullmatch(path.name)) and not _ENV_SAMPLE.fullmatch(path.name)


def _wipes(program: str, words: list[str]) -> bool:
    if program == "find":
        return "-delete" in words
    recursive = any(re.fullmatch(r"-[a-zA-Z]*[rR][a-zA-Z]*|--recursive", word) for word in words)
    return program in ("rm", "chmod", "chown") and recursive
