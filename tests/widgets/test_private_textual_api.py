"""The private parts of Textual that Kourai relies on are still there.

Textual is capped at its major version. These tests fail if a minor release moves one of them,
which would otherwise go unnoticed where we only set or override it.
"""

import ast
import inspect
from pathlib import Path

import pytest
import textual.screen
from textual.app import App
from textual.widgets import TextArea

import kourai_tui


@pytest.mark.parametrize(
    "name",
    [
        "_close_messages_no_wait",
        "_disable_notifications",
        "_disable_tooltips",
        "_driver",
        "_exception",
        "_fatal_error",
        "_handle_exception",
    ],
)
def test_the_app_has_the_private_attribute(name):
    assert hasattr(App(), name)


def test_a_crash_is_reported_through_the_method_that_we_override():
    assert "self._fatal_error()" in inspect.getsource(App._handle_exception)


def test_the_text_area_has_the_handlers_and_bindings_that_the_prompt_takes_over():
    assert {"_on_key", "_on_paste"} <= set(vars(TextArea))
    assert TextArea()._bindings.key_to_bindings["backspace"][0].action


def test_the_screen_reads_its_update_period_from_the_module():
    assert "UPDATE_PERIOD" in vars(textual.screen)
    assert "UPDATE_PERIOD" in inspect.getsource(textual.screen.Screen)


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.slow
def test_nothing_private_is_imported_from_rich_or_textual():
    files = Path(kourai_tui.__file__).parent.rglob("*.py")
    names = {name for path in files for name in imported_names(path)}
    assert [name for name in names if name.startswith(("rich.", "textual.")) and "._" in name] == []
