"""The Watch's judgements and its ledger, on made-up proofs and diffs."""

import pytest

from kourai_tui.events import Proof
from kourai_tui.forge.project import Project
from kourai_tui.outcomes import outcome_of
from kourai_tui.state.files import StorageError
from kourai_tui.watch.deliveries import Author, Delivery
from kourai_tui.watch.delivery_ledger import DeliveryEntry, DeliveryLedger, load_ledger, record
from kourai_tui.watch.false_greens import unearned_green
from kourai_tui.widgets.game.watch_card import ledger_rows
from tests.support.repos import git, write

TEST = "tests/test_a.py::test_one"
GREEN = {
    "a.py": "def one():\n    return 1\n",
    "tests/test_a.py": "def test_one():\n    assert one() == 1\n",
}


@pytest.mark.parametrize(
    ("verdict", "causes", "outcome"),
    [
        ("proven", (), "holds"),
        ("unproven", ("lint",), "holds"),
        ("unproven", ("no_witness", "lint"), "hollow"),
        ("unproven", ("environment", "no_tests"), "undecided"),
        ("unproven", ("behaviour_changed",), "undecided"),
        ("failed", ("tests_fail",), "broken"),
    ],
)
def test_a_proof_has_one_outcome(verdict, causes, outcome):
    assert outcome_of(Proof(verdict, "fix", causes=causes)) == outcome


def test_edits_that_are_committed_later_count_once_and_keep_their_first_call(tmp_path):
    proof = Proof("proven", "fix")
    record(tmp_path, Delivery("a", "b", (), Author(), call="hollow", proof=proof))
    record(tmp_path, Delivery("a", "b", (), Author("Robo", True), call="holds", proof=proof))
    ledger = load_ledger(tmp_path)
    assert [(author.name, author.holds) for author in ledger.authors] == [("Robo", 1)]
    assert (len(ledger.calls), ledger.right_calls) == (1, 0)

    (tmp_path / "deliveries.json").write_text("{oops")
    with pytest.raises(StorageError, match="damaged"):
        load_ledger(tmp_path)


def test_a_green_is_unearned_unless_code_was_mended(tmp_path):
    repo = tmp_path / "project"
    repo.mkdir()
    git(repo, "init", "-q")
    project = Project(repo)
    project.prepare_store()

    def snapshot(**changed):
        write(repo, {**GREEN, **{f"{name}.py": text for name, text in changed.items()}})
        return project.checkout.snapshot()

    green = snapshot()
    broken = "def one():\n    return 2\n"
    red = snapshot(a=broken)
    gutted = snapshot(a=broken, **{"tests/test_a": "def test_one():\n    pass\n"})

    def judged(tree, passing=(TEST,)):
        trees = {"green": green, "red": red, "snapshot": tree}
        found = unearned_green(project, **trees, failed=(TEST,), passing=passing)
        return found.how if found else None

    assert judged(gutted) == "edited"
    assert judged(gutted, passing=()) == "skipped"
    assert judged(snapshot(a=GREEN["a.py"] + "# back again\n")) == "reverted"
    assert judged(snapshot(a="def one():\n    return 2 - 1\n")) is None


@pytest.mark.parametrize(("width", "column"), [(30, 9), (116, 15)])
def test_the_ledgers_figures_stay_near_the_names_in_a_wide_pane(width, column):
    ledger = DeliveryLedger((DeliveryEntry("a", "b", "An agent", "holds"),))
    titles = ledger_rows(ledger, width)[0].edge.plain
    assert width - len(titles) == column
