"""The tutorial's materials: the sample project, the scripted model and the player's place."""

import contextlib
import json
import shutil
import sys
import tomllib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

import filelock

from kourai_tui.conversation.calls import ModelSource
from kourai_tui.core import bundled
from kourai_tui.core.errors import KouraiError
from kourai_tui.forge import git
from kourai_tui.providers.base import Chunk, Provider, Request, ToolCall, Turn
from kourai_tui.providers.scripted import ScriptedProvider
from kourai_tui.state import files, paths

VERSION = 1
CHAPTERS = ("cast", "order", "review", "bonds", "model")
WORD_SECONDS = 0.035
_AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Puck"), ("EMAIL", "puck@example.invalid"))
}


def _place() -> Path:
    return paths.data_dir() / "tutorial.json"


def begun() -> bool:
    """Whoever has seen the tutorial is not offered it again."""
    return _place().exists()


class Playbook:
    """A `ModelSource` that plays the script, until `real` is set.

    Attributes:
        pause: Awaited before each turn that names a cue, so that the player sets the pace.
    """

    model = ScriptedProvider.model

    def __init__(self, turns: list[dict[str, Any]]) -> None:
        self._turns = turns
        self.pause: Callable[[str], Awaitable[None]] | None = None
        self.real: Callable[[], ModelSource] | None = None
        self.rewind()

    def rewind(self) -> None:
        script: dict[str, list[Turn]] = {}
        self._cues: dict[str, list[str]] = {}
        for number, turn in enumerate(self._turns):
            calls = tuple(
                ToolCall(f"call_{number}_{index}", call["tool"], json.dumps(call["with"]))
                for index, call in enumerate(turn.get("calls", ()))
            )
            script.setdefault(turn["agent"], []).append(
                Turn("assistant", turn.get("text", "").strip(), calls)
            )
            self._cues.setdefault(turn["agent"], []).append(turn.get("cue", ""))
        self._scripted = ScriptedProvider(script, WORD_SECONDS)

    @property
    def hint(self) -> str:
        return self.real().hint if self.real else ""

    @property
    def key_source(self) -> str:
        return self.real().key_source if self.real else ""

    def name(self, agent: str) -> str:
        return self.real().name(agent) if self.real else self.model

    def provider(self, agent: str) -> Provider:
        return self

    async def context_window(self) -> int:
        return 0

    async def stream(self, request: Request) -> AsyncIterator[Chunk]:
        cues = self._cues.get(request.agent)
        if cues and (cue := cues.pop(0)) and self.pause:
            await self.pause(cue)
        async for chunk in self._scripted.stream(request):
            yield chunk

    async def warm(self) -> None:
        pass

    async def close(self) -> None:
        pass


class Lesson:
    """
    Attributes:
        chapter: Where the player is; empty once they have finished.
        coaching: What Puck says at each cue.
    """

    def __init__(self, restart: bool = False) -> None:
        data = tomllib.loads((bundled.ASSETS / "tutorial/sample/lesson.toml").read_text("utf-8"))
        self.order: str = data["order"]
        self.coaching: dict[str, str] = data["coaching"]
        self.models = Playbook(data["turn"])
        self.folder = paths.cache_dir() / "tutorial" / "tavern"
        # The player's own settings must not send the sample's order off its script.
        self.flags = {
            "yolo": False,
            "approve_spec": True,
            "in_place": False,
            "mode": "default",
            "python": sys.executable,
            **dict.fromkeys(("test_command", "lint_command", "setup_command"), ""),
            "game": {"play": True, "romance": False},
        }
        self._files: dict[str, str] = data["files"]
        self.chapter = CHAPTERS[0]
        with contextlib.suppress(KouraiError):
            saved = files.read_json(_place(), VERSION).get("chapter")
            self.chapter = saved if saved in CHAPTERS and not restart else self.chapter
        if self.chapter == "review" and not (self.folder / ".git").exists():
            self.chapter = "order"
        if self.chapter != "review":
            self._lay_out()
        self.reach(self.chapter)

    def reach(self, chapter: str) -> None:
        self.chapter = chapter
        with contextlib.suppress(KouraiError):  # at worst, the tour starts over
            files.write_json(_place(), VERSION, {"chapter": chapter})

    def _lay_out(self) -> None:
        try:
            for old in (paths.project_dir(self.folder.resolve()), self.folder):
                shutil.rmtree(old, ignore_errors=True)
            for name, text in self._files.items():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / name).write_text(text, "utf-8")
        except OSError as error:
            raise KouraiError(f"Could not write {self.folder}: {error.strerror}.") from error
        for command in (("init", "-q"), ("add", "."), ("commit", "-qm", "feat: split the bill")):
            git.git(self.folder, *command, env={**git.ISOLATED, **_AUTHOR})


@contextlib.contextmanager
def taken(restart: bool = False) -> Iterator[Lesson]:
    """There is one sample project, so there is one tutorial at a time."""
    lock = filelock.FileLock(paths.cache_dir() / "tutorial.lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise KouraiError("The tutorial is open in another window. Close that one first.") from None
    except OSError as error:
        raise KouraiError(f"Could not write in {paths.cache_dir()}: {error.strerror}.") from error
    try:
        yield Lesson(restart)
    finally:
        lock.release()
