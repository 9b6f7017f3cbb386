"""The tables of keys and commands that the help shows."""

from collections.abc import Sequence

from kourai_tui.widgets.keys import KEYS, Keymap
from kourai_tui.widgets.rows import BLANK, Row, line, wrap


def table(title: str, pairs: Sequence[tuple[str, str]], width: int) -> list[Row]:
    column = min(width // 3, max(len(left) for left, _ in pairs if len(left) < 24) + 2)
    rows = [Row(line((title, "bold")))]
    for left, right in pairs:
        if len(left) >= column:
            rows.append(Row(line((left, "gold"))))
        rows += wrap(
            right, width, (left.ljust(column) if len(left) < column else " " * column, "gold")
        )
    return [*rows, BLANK]


def key_rows(keys: Keymap, screen: str, width: int) -> list[Row]:
    pairs = [(keys.shown(action, every=True), words) for action, (_, words) in KEYS[screen].items()]
    return table("At the prompt" if screen == "main" else "In the review", pairs, width)
