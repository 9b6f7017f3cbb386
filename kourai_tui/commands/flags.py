"""The flags that every way of giving an order shares. Quick to import, for `--help`."""

from __future__ import annotations

import argparse
import os

from kourai_tui.core.errors import ConfigError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any

    from kourai_tui.frontends.launch import Launch

_SETTINGS = ("yolo", "model", "tier", "budget", "mode", "in_place")


def add_shared(parser: argparse.ArgumentParser, without: tuple[str, ...] = ()) -> None:
    def add(flag: str, **options: Any) -> None:
        if flag not in without:
            parser.add_argument(flag, **options)

    add("--yolo", action="store_true", default=None, help="skip the read-back")
    add("--pipeline", type=_stages, default=(), metavar="A,B", help="these stages, with no routing")
    add("--model", metavar="PROVIDER/ID", help="one model for all agents")
    add("--tier", choices=("cheap", "standard", "smart"), help="which models the agents get")
    add("--budget", type=_dollars, metavar="USD", help="stop once this much is spent")
    add("--mode", choices=("default", "strict", "bypass"), help="ask, deny or allow when unsure")
    add("--in-place", action="store_true", default=None, help="work in your own folder")


def here() -> Path:
    from pathlib import Path

    try:
        return Path(os.getcwd())
    except OSError:
        raise ConfigError("The current folder no longer exists. Change to another.") from None


def launch(args: argparse.Namespace) -> Launch:
    """Flags that a command does not have count as not given."""
    from kourai_tui.frontends.launch import Launch

    given = vars(args)
    start, resume = here(), given.get("resume")
    if given.get("latest") or resume:
        resume = _session(start, resume or "")
    return Launch(
        start,
        {name: given[name] for name in _SETTINGS if given.get(name) is not None},
        given.get("pipeline", ()),
        " ".join(given.get("order", ())),
        given.get("focus", False),
        resume or "",
        pick_session=resume == "",
    )


def _session(start: Path, wanted: str) -> str:
    from kourai_tui.state import paths, sessions

    folder = paths.project_dir(paths.project_root(start))
    if not wanted and (latest := sessions.latest(folder)):
        return latest
    saved = sessions.saved(folder)
    if found := [session.id for session in saved if session.id.startswith(wanted)]:
        return found[0]
    if wanted and saved:
        raise ConfigError(f"This project has no session {wanted}. `kourai --resume` lists them.")
    raise ConfigError("This project has no earlier session. Start `kourai` to begin one.")


def _stages(text: str) -> tuple[str, ...]:
    from kourai_tui.core import cast

    stages = [cast.resolve(name) or name for name in text.replace(",", " ").split()]
    validators = ("aidos", "aletheia")
    known = (*cast.SPECIALISTS, "hephaestus", *validators)
    if unknown := [name for name in stages or [text] if name not in known]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is no stage; use {', '.join(known)}")
    # The validators follow every other stage unasked.
    return tuple(dict.fromkeys([name for name in stages if name not in validators] or stages))


def _dollars(text: str) -> float:
    try:
        if 0 <= (amount := float(text.removeprefix("$"))) < float("inf"):
            return amount
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is no amount of dollars; write it like 2.50")
