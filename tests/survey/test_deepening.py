"""Which modules get further faults when the monsters have run out."""

from dataclasses import replace

from kourai_tui.state.surveys import History, ModuleRecord, Survey
from kourai_tui.survey.deepening import deepened, further_faults
from tests.support.surveys import made_up_monster

GOLD = ModuleRecord("gold.py", "", "", (), 10, 10, is_traced=True, is_hunted=True, unsampled=50)
BRONZE = replace(GOLD, path="bronze.py", statements_run=5, unsampled=12)


def survey_of(*records):
    histories = tuple(History(record.path) for record in records)
    return Survey(tree="measured", modules=records, histories=histories)


def test_a_gold_panel_gets_only_the_faults_that_no_other_has_room_for():
    assert further_faults(survey_of(GOLD, BRONZE), ()) == {"bronze.py": 12, "gold.py": 18}
    assert further_faults(survey_of(GOLD, replace(BRONZE, unsampled=40)), ()) == {"bronze.py": 30}


def test_modules_take_turns():
    survey = deepened(survey_of(GOLD, replace(GOLD, path="other.py")), ())
    assert [record.is_hunted for record in survey.modules] == [False, True]
    measured = tuple(replace(record, is_hunted=True) for record in survey.modules)
    assert further_faults(replace(survey, modules=measured), ()) == {"other.py": 30}


def test_faults_are_added_beside_a_standing_monster_until_every_one_is_sampled():
    standing = survey_of(replace(BRONZE, monsters=(made_up_monster(),)))
    assert further_faults(standing, ()) == {"bronze.py": 12}
    exhausted = survey_of(replace(GOLD, unsampled=0))
    assert deepened(exhausted, ()) == exhausted
