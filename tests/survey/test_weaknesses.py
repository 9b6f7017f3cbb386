"""Which faults are worth planting, and when a labour counts as done. No test is run for these."""

import dataclasses

import pytest

from kourai_tui.proof.shape import source_of
from kourai_tui.state.surveys import History, ModuleRecord, Weakness
from kourai_tui.survey import gains, quarry, weaknesses
from kourai_tui.survey.modules import code_key
from kourai_tui.survey.panels import ShieldPanel
from kourai_tui.widgets.survey import panel_facts
from tests.support.surveys import made_up_monster

CODE = "def total(a: None | int):\n    return a\n"


def record_of(code):
    source = source_of("cart.py", code.encode())
    silenced = weaknesses.suppressions_in(source)
    return ModuleRecord("cart.py", code, code_key(source), ("total",), 1, suppressions=silenced)


def is_paid(kind, new, old=None):
    labour = gains.marked(Weakness(kind, "cart.py", 1, ""), record_of(CODE))
    found = gains.in_module(old or record_of(CODE), new, History("cart.py"), (), [labour], ())
    return [gain.kind for gain in found] == ["labour"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (CODE.replace("None | int", "int | None"), True),
        (CODE.replace("\n", '\n    """Add up."""\n', 1), True),
        (CODE, False),
        (CODE.replace(":\n", ":  # noqa: RUF036\n"), False),
        (CODE.replace("return a", "return +a  # type: ignore"), False),
    ],
)
def test_findings_are_mended_by_any_edit_that_does_not_silence_them(code, expected):
    assert is_paid("findings", record_of(code)) == expected


def test_a_labour_is_paid_though_the_first_measurement_after_it_was_cut_short():
    done = record_of(CODE.replace("return a", "return a or 0"))
    assert is_paid("todo", done, old=done)
    assert not is_paid("todo", record_of(f"# Done.\n{CODE}"))


def test_no_fault_is_planted_in_a_type():
    code = b'def total(a):\n    b: A | None = cast("A", a | 1)\n    return b\n'
    faults = quarry.faults_in(source_of("cart.py", code), "total").values()
    changed = {each.after for each in faults if each.after.startswith("b:")}
    assert changed == {'b: A | None = cast("A", a & 1)', 'b: A | None = cast("A", a | 2)'}


def test_a_panel_lists_monsters_and_findings_each_under_their_own_count():
    panel = ShieldPanel("cart.py", "silver", monsters=(made_up_monster(),) * 5, faults_tried=9)
    panel = dataclasses.replace(panel, findings=("cart.py:1: E1",))
    rows = [row.text.plain.strip() for row in panel_facts.facts(panel, 40, True, 4)]
    monsters = ["9 faults planted, 5 monsters", *["2: Cyclops in total"] * 3]
    assert rows[2:] == [*monsters, "1 lint or type finding", "1: E1"]


def test_what_only_the_runtime_calls_is_no_public_name_to_document():
    body = "() {\n\ta()\n\tb()\n\tc()\n}\n\n"
    code = "package cart\n\n" + "".join(f"func {name}{body}" for name in ("init", "main", "Total"))
    found = weaknesses.in_module(source_of("cart.go", code.encode()), None, ())
    assert [(each.kind, each.subject) for each in found] == [("undocumented", "Total")]


def branching(branches):
    body = "".join(f"    if a == {number}:\n        a += 1\n" for number in range(branches))
    return source_of("cart.py", f"def _total(a):\n{body}".encode())


@pytest.mark.parametrize(("branches", "size"), [(8, 8), (25, 0)])
def test_a_tangle_that_would_take_hours_is_no_labour(branches, size):
    source = branching(branches)
    [tangle] = weaknesses.in_module(source, source.statements, ())
    assert (tangle.kind, tangle.size) == ("tangle", size)


def test_a_function_that_is_partly_tested_names_the_lines_that_are_not():
    source = branching(3)
    run = [each for each in source.statements if each.lines[0] % 2 == 0]
    [untested] = weaknesses.in_module(source, run, ())
    assert untested.detail == "no test runs 3 of its 6 statements (on lines 3, 5, 7)"
