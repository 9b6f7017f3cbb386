"""The session log and the forge's ledger."""

import pytest

from kourai_tui import events
from kourai_tui.state import ledger
from kourai_tui.state.files import StorageError
from kourai_tui.state.sessions import SessionLog


def test_no_key_reaches_a_session_log_whatever_stands_around_it(tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", 'pässword "with" quotes')
    log, key = SessionLog(tmp_path), "sk-ant-" + "a1B2" * 8
    log.append(events.OrderGiven(f'use\n{key}\t{key} and pässword "with" quotes'))
    log.append(events.Routed(("techne",), order="see http://localhost:8000\n@a.py"))
    assert log.read() == [
        events.OrderGiven("use\n[hidden]\t[hidden] and [hidden]"),
        events.Routed(("techne",), order="see http://localhost:8000\n@a.py"),
    ]


@pytest.mark.parametrize("text", ["{", '{"version": 1, "undo": 5}', '{"version": 1, "wrote": {}}'])
def test_a_damaged_ledger_is_named(tmp_path, text):
    (tmp_path / "forge.json").write_text(text)
    with pytest.raises(StorageError, match=r"forge\.json is damaged"):
        ledger.load(tmp_path)
