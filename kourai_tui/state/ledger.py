"""The stored state of one project's forge: the waiting result and what can be undone."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kourai_tui.events import Kind, Result, rebuild
from kourai_tui.state import files

VERSION = 1


@dataclass(frozen=True)
class Step:
    """Two trees of the store, and the permissions of the files that only `before` holds."""

    before: str
    after: str
    modes: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Ledger:
    """One file, replaced in one step, so that a crash never leaves these at odds.

    Attributes:
        base: The user's files when the waiting work began.
        tip: The forge's files. A result is waiting while it differs from `base`.
        working: An order is under way, so the files may be ahead of `tip`.
        in_place: That order works in the user's own folder.
        reached: That folder after the order's last finished step.
        moving: The forge's files are being replaced with `tip`.
        kind: The strictest kind of change that the waiting orders asked for.
        orders: Those orders.
        result: What was reported about `tip`.
        writing: A write to the user's folder that has begun; the next start rolls it back.
        wrote: The latest such write, so that the companion can tell it from the user's own.
        undo: The accepts that can be reversed, oldest first.
        furnished: Ignored paths that were brought into the forge.
    """

    base: str = ""
    tip: str = ""
    working: bool = False
    in_place: bool = False
    moving: bool = False
    kind: Kind | None = None
    orders: tuple[str, ...] = ()
    result: Result | None = None
    writing: Step | None = None
    undo: tuple[Step, ...] = ()
    furnished: tuple[str, ...] = ()
    reached: str = ""
    wrote: Step | None = None


def load(folder: Path) -> Ledger:
    path = folder / "forge.json"
    try:
        return rebuild(Ledger, files.read_json(path, VERSION))
    except TypeError:
        raise files.damaged(path) from None


def save(folder: Path, root: Path, ledger: Ledger) -> None:
    data = {"project": str(root), **dataclasses.asdict(ledger)}
    files.write_json(folder / "forge.json", VERSION, data)
