"""The tables of keys and commands that the help shows."""

from collections.abc import Iterable, Sequence

from kourai_tui.frontends.slash.table import SlashCommand
from kourai_tui.screens.dialogs import ScrollDialog
from kourai_tui.widgets.keys import KEYS, Keymap
from kourai_tui.widgets.pager import Drawn
from kourai_tui.widgets.rows import BLANK, Row, line, wrap

_IN_AN_ORDER = (
    ("@name …", "Speak to one agent, such as @techne or @doki"),
    ("@path", "Attach a file; an image's path attaches the image"),
    ("!command", "Run a command in your own folder"),
    ("↑ ↓", "Earlier orders"),
    ("drag, click", "Select and copy; fold or unfold one entry"),
)
# A term of this length or more does not widen the first column.
_LONG_TERM = 24


def help_dialog(keys: Keymap, commands: Iterable[SlashCommand]) -> ScrollDialog:
    """The whole help: the keys at the prompt, the marks in an order, the commands, the review."""
    command_rows = [(command.usage, command.summary) for command in commands]
    pages = [
        Drawn(lambda width: key_rows(keys, "main", width)),
        Drawn(lambda width: table("In an order", _IN_AN_ORDER, width)),
        Drawn(lambda width: table("Commands", command_rows, width)),
        Drawn(lambda width: key_rows(keys, "review", width)),
    ]
    return ScrollDialog("Help", pages)


def key_rows(keys: Keymap, screen: str, width: int) -> list[Row]:
    """The table of keys for the screen `main` or `review`, as the user has bound them."""
    pairs = [(keys.shown(action, every=True), words) for action, (_, words) in KEYS[screen].items()]
    return table("At the prompt" if screen == "main" else "In the review", pairs, width)


def table(title: str, pairs: Sequence[tuple[str, str]], width: int) -> list[Row]:
    """Terms and their meanings in two columns. A term that does not fit gets a row of its own."""
    longest = max(len(term) for term, _ in pairs if len(term) < _LONG_TERM)
    column = min(width // 3, longest + 2)
    rows = [Row(line((title, "bold")))]
    for term, meaning in pairs:
        if len(term) < column:
            gutter = term.ljust(column)
        else:
            rows.append(Row(line((term, "gold"))))
            gutter = " " * column
        rows += wrap(meaning, width, (gutter, "gold"))
    return [*rows, BLANK]
