"""Says what a new measurement shows to have improved. Only that earns anything, and only once."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator

from kourai_tui.state.surveys import Gain, History, ModuleRecord, Monster, Weakness
from kourai_tui.survey.labours import maiden_for, weaknesses_of
from kourai_tui.survey.panels import METALS, metal_of

# A metal is not earned by dismissing more than one in this many of the faults that were tried.
_FAULTS_FOR_A_DISMISSAL = 4
# Nor by a module that was cut down to less than this share of its statements.
_KEPT_SHARE = 0.7
_OF_THE_TEXT = ("findings", "todo", "undocumented", "tangle")


def in_module(
    old: ModuleRecord | None,
    new: ModuleRecord,
    history: History,
    caught: Iterable[Monster],
    labours: Collection[Weakness],
    dismissed: Collection[str],
) -> Iterator[Gain]:
    """The gains between a module's last measurement and a whole new one."""
    slain = [monster for monster in caught if monster.id in history.survivors]
    yield from map(slaying, slain)
    if not _is_comparable(old, new):
        return
    metal = _earned_metal(new, dismissed)
    if history.best and new.caught and _rank(metal) > _rank(history.best):
        yield Gain(f"reforged:{new.path}:{metal}", "reforged", new.path, metal)
    for labour in labours:
        if labour.path == new.path and _is_mended(labour, new, slain, dismissed):
            yield completed(labour)


def before_faults(
    old: ModuleRecord | None, new: ModuleRecord, labours: Collection[Weakness]
) -> Iterator[Gain]:
    """The labours that are seen to be done before any fault is tried, which takes minutes."""
    for labour in labours if _is_comparable(old, new) else ():
        is_of_the_text = labour.path == new.path and labour.kind in _OF_THE_TEXT
        if is_of_the_text and _is_mended(labour, new, (), ()):
            yield completed(labour)


def _is_comparable(old: ModuleRecord | None, new: ModuleRecord) -> bool:
    return old is not None and new.statements >= _KEPT_SHARE * old.statements


def marked(weakness: Weakness, record: ModuleRecord) -> Weakness:
    """The weakness, with what later tells mending it from hiding it."""
    if weakness.kind == "todo":
        return dataclasses.replace(weakness, file_key=record.code_key)
    if weakness.kind == "findings":
        return dataclasses.replace(weakness, file_key=record.blob, suppressions=record.suppressions)
    return weakness


def slaying(monster: Monster) -> Gain:
    """The gain for a fault that the tests used to miss, and now catch."""
    return Gain(f"slain:{monster.id}", "slain", monster.path, monster.kind, monster.function)


def completed(labour: Weakness) -> Gain:
    """The gain for a labour that measures complete."""
    maiden = maiden_for(labour.kind)
    return Gain(labour.id, "labour", labour.path, labour.kind, labour.subject, maiden)


def sighted(history: History, unfinished: ModuleRecord) -> History:
    """The module's history, with the monsters that a measurement has found so far.

    They may be hunted, and their tests accepted, before that measurement ends.
    """
    known = {*history.survivors, *history.caught}
    fresh = [monster.id for monster in unfinished.monsters if monster.id not in known]
    best = history.best or metal_of(unfinished) or ""
    return dataclasses.replace(history, best=best, survivors=(*history.survivors, *fresh))


def remembered(history: History, new: ModuleRecord, dismissed: Collection[str]) -> History:
    """The module's history, with a whole new measurement added.

    A fault that the tests have caught before is no survivor, so weakening a test and mending it
    again earns nothing.
    """
    best = max(history.best, _earned_metal(new, dismissed), key=_rank)
    survivors = sighted(history, new).survivors
    return dataclasses.replace(
        history,
        best=best,
        survivors=tuple(each for each in survivors if each not in new.caught),
        caught=tuple(dict.fromkeys((*history.caught, *new.caught))),
    )


def _rank(metal: str) -> int:
    return next((rank for rank, each in enumerate(METALS) if each == metal), -1)


def _earned_metal(record: ModuleRecord, dismissed: Collection[str]) -> str:
    tried = len(record.monsters) + len(record.caught)
    if len(record.monsters) * _FAULTS_FOR_A_DISMISSAL > tried:
        dismissed = ()
    return metal_of(record, dismissed) or ""


def _is_mended(
    labour: Weakness,
    new: ModuleRecord,
    slain: Iterable[Monster],
    dismissed: Collection[str],
) -> bool:
    """Whether the weakness is gone because of work on it, and not because it was hidden."""
    if any(each.id == labour.id for each in weaknesses_of(new, dismissed)):
        return False
    if labour.kind == "faults":
        return any(monster.function == labour.subject for monster in slain)
    if labour.kind == "todo":
        return new.code_key != labour.file_key
    if labour.kind == "findings":  # annotations, docstrings and layout mend many of them
        return new.blob != labour.file_key and new.suppressions <= labour.suppressions
    if labour.kind == "untested" and not new.caught:
        return False
    return labour.subject in new.functions
