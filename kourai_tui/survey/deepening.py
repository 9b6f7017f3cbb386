"""Widens the sample of faults when the monsters run out, so that the Hunt goes on."""

from collections.abc import Collection
from dataclasses import replace

from kourai_tui.state.surveys import History, ModuleRecord, Survey
from kourai_tui.survey.panels import metal_of

_FAULTS_AT_A_TIME = 30


def further_faults(survey: Survey, dismissed: Collection[str]) -> dict[str, int]:
    """How many more faults to try in which modules.

    A gold panel's turn comes last, since a survivor would take its metal. Of the others, the one
    that has had the fewest extra faults goes first, and then the busiest.
    """
    histories = {each.path: each for each in survey.histories}

    def turn(record: ModuleRecord) -> tuple[bool, int, int]:
        history = histories.get(record.path) or History(record.path)
        return metal_of(record, dismissed) == "gold", history.extra_faults, -history.changes

    further = {}
    room = _FAULTS_AT_A_TIME
    for record in sorted((each for each in survey.modules if each.unsampled), key=turn):
        further[record.path] = min(record.unsampled, room)
        room -= further[record.path]
        if not room:
            break
    return further


def deepened(survey: Survey, dismissed: Collection[str]) -> Survey:
    """The survey with its further faults still to be tried, which the next measurement does."""
    further = further_faults(survey, dismissed)
    if not further:
        return survey
    modules = (
        replace(each, is_hunted=False) if each.path in further else each for each in survey.modules
    )
    histories = (
        replace(each, extra_faults=each.extra_faults + further.get(each.path, 0))
        for each in survey.histories
    )
    return replace(survey, tree="", modules=tuple(modules), histories=tuple(histories))
