import threading

import pytest

from kourai_tui import events
from tests.support.model_server import Reply, call
from tests.support.orders import routing
from tests.support.tui import open_app

pytestmark = pytest.mark.slow

ASK = {"permissions": {"ask": ["execute_command"]}}
SMART = routing("techne, kallos, mneme", "docs", "Add a summary.", "smart") + "\nA: Short\nB: Long"


async def test_the_card_takes_an_option_and_stages_while_metis_notes_show(repo, server):
    server.script("hephaestus", Reply(SMART, chunk_delay=0.002))
    server.script("metis", "A long one goes stale.")
    server.default("techne", "Nothing needed.")
    heard = []

    def listen(controller):
        controller.listeners.append(heard.append)

    async with open_app(repo, server, extensions=[listen]) as seat:
        assert seat.controller.quiet
        await seat.send("add a summary")
        await seat.see("Hephaestus reads it back", "Add a summary.", "A long one goes stale.")
        assert not seat.controller.quiet
        assert not server.requests_of("techne")
        await seat.press("down", "left", "space")
        await seat.see("○ Mneme")
        await seat.press("enter")
        await seat.see("Nothing needed.")
    routed = next(event for event in heard if isinstance(event, events.Routed))
    assert (routed.pipeline, routed.dropped) == (("techne", "kallos"), ("mneme",))
    assert "The user chose: Long" in server.requests_of("techne")[0].text


async def test_words_redirect_a_choice_is_answered_and_esc_cancels(repo, server):
    server.script(
        "hephaestus",
        routing(readback="Rewrite everything."),
        "ASK_USER: Which title?\nA: The guide's\nB: The notes'\nPIPELINE: techne",
        routing(readback="Retitle the notes."),
    )
    async with open_app(repo, server) as seat:
        await seat.send("fix the docs")
        await seat.see("Rewrite everything.")
        await seat.send("no, only the title")
        await seat.see("Which title?")
        await seat.press("down", "enter")
        await seat.see("Retitle the notes.")
        await seat.press("escape")
        await seat.see("Cancelled.")
    assert "no, only the title" in server.requests[1].text
    assert "answered: The notes" in server.requests[2].text
    assert not server.requests_of("techne")


async def test_an_approval_takes_no_key_that_was_meant_for_the_draft(repo, server):
    command = call("execute_command", command="echo ran")
    typed = threading.Event()
    server.script("techne", lambda _: typed.wait(30) and command, "Told no.")
    async with open_app(repo, server, flags=ASK) as seat:
        seat.controller.questions.clock = lambda: 100
        await seat.send("@techne tidy up")
        await seat.type("and also")
        typed.set()
        await seat.see("Techne asks to use execute_command", "your draft is kept")
        await seat.type(" y a n 1 ")
        await seat.press("left", "space")
        assert seat.draft == "and also y a n 1  "
        await seat.press("enter", "enter")
        await seat.see("↳ and also y a n 1")
        assert seat.controller.questions.card
        seat.controller.questions.clock = lambda: 101
        await seat.press("up", "enter")
        await seat.see("Told no.")
    assert "ran" not in server.requests[1].results[0].split()


async def test_a_long_approval_stays_reachable_on_a_tiny_screen(repo, server):
    command = "\n".join(f"echo [/x] step{number}" for number in range(200))
    server.script("techne", call("execute_command", command=command))
    async with open_app(repo, server, flags=ASK, size=(60, 18), focus=False) as seat:
        await seat.send("@techne tidy up")
        await seat.see("Allow once", "No", "pgup/pgdn scroll")
        assert not seat.app.main.side.display
        await seat.press(*["pagedown"] * 45)
        await seat.see("echo [/x] step199", "Allow once")
        await seat.press("escape")
        await seat.see("Stopped.")
        await seat.press("ctrl+y")
        await seat.see("Copy")
        await seat.press("enter")
        await seat.until(lambda: seat.app.clipboard == command)


async def test_the_spec_is_edited_before_techne_starts(repo, server):
    server.script("metis", "1. Write the summary")
    server.script("techne", "Built.")
    async with open_app(repo, server, pipeline=("metis", "techne")) as seat:
        await seat.send("implement a summary")
        await seat.see("Write the summary", "Edit it first")
        await seat.press("down", "enter")
        await seat.see("Edit the spec")
        await seat.type("In Greek: ")
        await seat.press("escape")
        await seat.see("again to drop your edits")
        assert not server.requests_of("techne")
        await seat.press("ctrl+s")
        await seat.see("Built.")
    assert "In Greek: 1. Write the summary" in server.requests_of("techne")[0].text


async def test_a_user_who_is_away_is_alerted_and_one_who_is_here_is_not(repo, monkeypatch):
    async with open_app(repo) as seat:
        rings = []
        monkeypatch.setattr(seat.app, "bell", lambda: rings.append(1))
        await seat.send("!true")
        await seat.idle()
        assert not rings
        seat.controller.last_key -= 60
        seat.controller.submit("!true")
        await seat.idle()
        assert rings == [1]
