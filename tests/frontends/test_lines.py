"""A proof as plain lines."""

import io

from kourai_tui.events import ProofLine
from kourai_tui.frontends import lines, printing

LINT = ProofLine("Lint", "ok", "no new findings in src/well-known.py")


def test_a_long_row_goes_on_beneath_its_text_and_breaks_no_path():
    assert lines.proof_row(LINT, columns=36).splitlines() == [
        "  Lint       no new findings in",
        "             src/well-known.py",
    ]


def test_a_headline_breaks_between_words_and_keeps_its_indents():
    text = "Unproven: no witness.\n\n  assert total == 12"
    assert lines.wrapped(text, 16) == "Unproven: no\nwitness.\n\n  assert total\n  == 12"


def test_a_script_gets_whole_rows():
    row = lines.proof_row(LINT, columns=printing.columns_of(io.StringIO()))
    assert row == "  Lint       no new findings in src/well-known.py"
