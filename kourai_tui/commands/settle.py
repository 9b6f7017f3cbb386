"""`kourai diff`, `accept`, `discard` and `undo`: the waiting result from the shell."""

import argparse
import sys
from collections.abc import Callable

from kourai_tui.commands import flags
from kourai_tui.core.plaintext import inert, paragraphs
from kourai_tui.events import Accepted, Event
from kourai_tui.forge import diff, recovery
from kourai_tui.forge.errors import Overtaken
from kourai_tui.forge.forge import Forge
from kourai_tui.forge.project import Project
from kourai_tui.frontends import lines, printing
from kourai_tui.orders.standing import Standing, standing_of
from kourai_tui.state import forge_names


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of the one of the four that the parser is for."""
    if parser.get_default("command") == "undo":  # the project has one history of accepts
        parser.set_defaults(forge=forge_names.MAIN)
    else:
        flags.add_forge(parser)
    if parser.get_default("command") == "accept":
        parser.add_argument(
            "--commit", action="store_true", help="also commit it, with Mneme's messages"
        )


def run(args: argparse.Namespace) -> int:
    """Run the one of the four that `args.command` names."""
    forge = Project(flags.here()).forge(args.forge)
    forge.project.refresh()
    if cut_short := recovery.describe(forge.project):
        print(inert(f"{cut_short} {recovery.WAY_OUT}"), file=sys.stderr)
    if args.command == "accept":
        return _accept(forge, commit=args.commit)
    print(inert(_COMMANDS[args.command](forge)))
    return 0


def _diff(forge: Forge) -> str:
    standing = _require_waiting(forge)
    parts = [diff.unified(forge.waiting_changes(), for_person=True), lines.report(standing.result)]
    if standing.branch_change:
        parts.append(str(standing.branch_change))
    if standing.is_stale:
        flag = forge_names.flag(forge.name)
        parts.append(
            f"`kourai -p /prove{flag}` measures it again, and so does `kourai accept{flag}`."
        )
    return paragraphs(*parts)


def _accept(forge: Forge, *, commit: bool) -> int:
    standing = _require_waiting(forge)
    if forge.state.fails_unseen:
        _tell_of_failure(forge, standing)
    try:
        accepted = (
            _measure_and_accept(forge)
            if standing.is_stale
            else forge.accept(after=standing.accepts)
        )
    except Overtaken:
        accepted = _measure_and_accept(forge)
    text = lines.describe(accepted)
    if standing.branch_change:
        text += f"\n{standing.branch_change} `kourai undo` takes it back."
    states = forge.project.ledger.forges
    if others := [name for name, state in states.items() if state.waiting and name != forge.name]:
        text += (
            f"\nStill waiting, and now stale: {', '.join(others)}. Each is proven again before it "
            "is accepted, or now by `kourai forges --prove`."
        )
    print(inert(text), flush=True)
    return _commit(forge) if commit else 0


def _tell_of_failure(forge: Forge, standing: Standing) -> None:
    """Refuse, once, a result that was found to fail since the user last heard of it."""
    from kourai_tui.orders.waiting import FailsNow

    with forge.held():
        forge.record(fails_unseen=False)
    raise FailsNow(standing.result)


def _commit(forge: Forge) -> int:
    """Commit what was just accepted. The exit code is 1 if not all of it could be."""
    from kourai_tui.forge.commit import Committer

    assert forge.last_accept
    committer = Committer(forge.project, forge.last_accept)
    committer.git.has_terminal = True
    outcome = committer.run()
    for note in outcome.notes:
        print(inert(note))
    if not outcome.problem:
        return 0
    drafts = [message.text for message in outcome.unused]
    print(inert(paragraphs(outcome.problem, "For your own commit:", *drafts)), file=sys.stderr)
    return 1


def _discard(forge: Forge) -> str:
    return lines.describe(forge.discard())


def _undo(forge: Forge) -> str:
    text = lines.describe(forge.project.undo())
    if forge.waiting:
        text += (
            "\nThat was an earlier accept. The waiting result is kept; `kourai discard` drops it."
        )
    return text


def _require_waiting(forge: Forge) -> Standing:
    standing = standing_of(forge)
    if not standing:
        raise forge.nothing_waiting()
    return standing


def _measure_and_accept(forge: Forge) -> Accepted:
    """Accept through a session, which proves a stale result again first."""
    import asyncio
    import contextlib

    from kourai_tui.frontends import headless
    from kourai_tui.orders.session import Session

    def show(event: Event) -> None:
        if not isinstance(event, Accepted):
            printing.print_progress(event)

    async def accept() -> Accepted:
        start = forge.project.start
        session = Session(start, emit=show, ask=headless.decline, headless=True, forge=forge.name)
        printing.on_signal(session.interrupt)
        async with contextlib.aclosing(session):
            accepted = await session.accept()
        forge.last_accept = session.forge.last_accept
        return accepted

    return asyncio.run(accept())


_COMMANDS: dict[str, Callable[[Forge], str]] = {
    "diff": _diff,
    "discard": _discard,
    "undo": _undo,
}
