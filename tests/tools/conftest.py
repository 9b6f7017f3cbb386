"""A toolbox on a throwaway forge, driven the way the agent loop drives it."""

import json
import os
import sys
from pathlib import Path

import pytest

from kourai_tui.providers.base import ToolCall
from kourai_tui.sandbox.confinement import Sandbox
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state import paths
from kourai_tui.state.settings import Settings
from kourai_tui.tools.toolbox import Toolbox


class Rig:
    """A toolbox, with the events that it emitted and the questions that it asked.

    `answers` are the user's, in order; with none left she says no.
    """

    def __init__(self, workspace, settings, **options):
        self.root = workspace.root
        self.checkout = workspace.checkout
        self.events = []
        self.questions = []
        self.answers = []
        self.sandbox = Sandbox(workspace, settings.sandbox)
        options = {"emit": self.events.append, "ask": self.ask, **options}
        self.project_dir = workspace.scratch.parent
        self.box = Toolbox(
            workspace, settings, self.sandbox, project_dir=self.project_dir, **options
        )

    async def ask(self, question):
        self.questions.append(question)
        return self.answers.pop(0) if self.answers else "no"

    def put(self, name, content):
        """Write a file in the forge."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    async def call(self, tool, /, agent="techne", **arguments):
        results = []
        await self.box.run(agent, [ToolCall("c1", tool, json.dumps(arguments))], results)
        (result,) = results
        assert "fault in Kourai" not in result.text
        return result

    async def ok(self, tool, /, **arguments):
        """Call a tool that must succeed, and return its text."""
        result = await self.call(tool, **arguments)
        assert not result.is_error, result.text
        return result.text

    async def error(self, tool, /, **arguments):
        """Call a tool that must fail, and return its message."""
        result = await self.call(tool, **arguments)
        assert result.is_error, result.text
        return result.text

    def seen(self, kind):
        """Return the events of one type."""
        return [event for event in self.events if isinstance(event, kind)]


@pytest.fixture
async def make(tmp_path):
    """A function that makes a `Rig` with given settings."""
    rigs = []

    def make(settings=None, *, subfolder="", in_place=False, **options):
        project = paths.data_dir() / "projects" / "shop"
        checkout = tmp_path / "checkout"
        root = checkout if in_place else project / "forge"
        for folder in (root / ".git", root / subfolder, project / "scratch", checkout):
            folder.mkdir(parents=True, exist_ok=True)
        env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "HOME": os.environ["HOME"]}
        workspace = Workspace(root, root / subfolder, checkout, project / "scratch", env)
        rigs.append(Rig(workspace, settings or Settings(), **options))
        return rigs[-1]

    yield make
    for rig in rigs:
        await rig.box.close()


@pytest.fixture
def rig(make):
    return make()


@pytest.fixture
def confined(rig):
    """A `Rig` with a working sandbox; the test is skipped where there is none."""
    return rig if rig.sandbox.available else pytest.skip(rig.sandbox.reason)
