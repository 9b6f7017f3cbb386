"""Draws the Watch in the companion: the delivery being proved, its verdict, and the ledger."""

from kourai_tui.core.plaintext import count
from kourai_tui.outcomes import Call
from kourai_tui.proof.headline import summary
from kourai_tui.watch.deliveries import Delivery
from kourai_tui.watch.delivery_ledger import DeliveryLedger
from kourai_tui.widgets.game.speech import styled
from kourai_tui.widgets.rows import BLANK, Row, line, wrap

CALL_KEYS: dict[str, Call] = {"1": "holds", "2": "hollow", "3": "broken"}
_LOOKS = {
    "holds": ("✓", "good"),
    "hollow": ("○", "warn"),
    "broken": ("✗", "bad"),
    "undecided": ("?", "muted"),
}
_COLUMN = 7


def proving_rows(delivery: Delivery) -> list[Row]:
    """Draw a delivery whose proof is running, and the calls that can be made on it."""
    calls = []
    for key, call in CALL_KEYS.items():
        style = "bold reverse gold" if call == delivery.call else ""
        calls.append(line((key, "gold"), " ", (call, style)))
    bar = line(("▌", "gold"))
    return [
        Row(line(("Proving ", "bold gold"), _title(delivery)), bar),
        Row(line(("Call it: ", "muted"), line("  ").join(calls)), bar),
    ]


def verdict_rows(delivery: Delivery, width: int, room: int) -> list[Row]:
    """Draw a proved delivery in at most `room` rows: the verdict, the call, and the reasons."""
    assert delivery.proof and delivery.outcome
    mark, colour = _LOOKS[delivery.outcome]
    bar = ("▌", colour)
    verdict = (f"{mark} {delivery.outcome.upper()} ", f"bold {colour}")
    rows = [Row(line(verdict, _title(delivery)), line(bar))]
    if delivery.call == delivery.outcome:
        rows.append(Row(line(("You called it.", "good")), line(bar)))
    elif delivery.call:
        rows.append(Row(line((f"You said {delivery.call}.", "muted")), line(bar)))
    reasons = "; ".join(delivery.proof.reasons) or summary(delivery.proof)
    rows += wrap(styled(reasons), width, bar, hanging=bar)
    if len(rows) > room:
        last = rows[room - 1]
        rows[room - 1 :] = [Row(last.text, last.gutter, edge=line(("…", "muted")))]
    return rows


def _title(delivery: Delivery) -> str:
    if delivery.commit:
        return f"{delivery.author.name}: {delivery.commit.subject}"
    return f"edits to {count(len(delivery.diffs), 'file')}"


def ledger_rows(ledger: DeliveryLedger, width: int) -> list[Row]:
    """Draw each author's record, and then the user's own record of calls."""
    if not ledger.entries:
        return wrap(
            ("Nothing has been delivered yet. Commit a change to the code.", "muted"), width
        )
    titles = "".join(call.rjust(_COLUMN) for call in CALL_KEYS.values())
    # The figures stay near the names, however wide the pane is.
    longest = max(line(author.name).cell_len for author in ledger.authors)
    margin = " " * max(0, width - longest - len(titles) - _COLUMN)
    rows = [Row(edge=line((titles, "muted"), margin))]
    for author in ledger.authors:
        counts = {"holds": author.holds, "hollow": author.hollow, "broken": author.broken}
        cells = [
            (str(number).rjust(_COLUMN), _LOOKS[outcome][1] if number else "muted")
            for outcome, number in counts.items()
        ]
        rows.append(Row(line(author.name), edge=line(*cells, margin)))
        if author.undecided:
            rows.append(Row(line((f"  {author.undecided} undecided", "muted"))))
    eye = "You have made no call yet."
    if ledger.calls:
        eye = f"Your calls: {ledger.right_calls} of {len(ledger.calls)} right."
    return [*rows, BLANK, *wrap((eye, "gold"), width)]
