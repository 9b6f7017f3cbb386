import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.style import Style

from kourai_tui import events
from kourai_tui.core import bundled
from kourai_tui.core.cast import CAST
from kourai_tui.core.errors import ConfigError
from kourai_tui.state import paths
from kourai_tui.widgets import portrait, themes
from kourai_tui.widgets.completion import matching
from kourai_tui.widgets.markdown import Markdown, code_blocks
from kourai_tui.widgets.question_form import form_for
from kourai_tui.widgets.rows import wrap

PIECES = ["```", "```py", "\n", "\n", "|", "-", "# ", "> ", "*", "`", "[a](b)", "[/x]", " ", "你"]
PIECES += ["\x1b[2J", "&#27;", "\t", "word", "1. ", "__", "\r"]
markdown = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def painted(rows, width):
    return [themes.load("forge").paint(row, width, Style()) for row in rows]


@given(markdown, st.integers(10, 60))
def test_streamed_markdown_ends_up_as_if_drawn_at_once_and_fills_its_width(text, width):
    streamed = Markdown()
    for end in range(0, len(text), 3):
        streamed.rows(text[:end], width)
    strips = painted(streamed.rows(text, width), width)
    assert strips == painted(Markdown().rows(text, width), width)
    assert all(strip.cell_length == width and strip.text.isprintable() for strip in strips)


@given(st.text("ab 你\n", max_size=120), st.integers(8, 30))
def test_wrapping_loses_nothing(text, width):
    rows = wrap(text, width, "> ")
    copied = "".join(row.text.plain if row.joined else f"\n{row.text.plain}" for row in rows)
    assert copied == f"\n{text}"


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("one two three four", ["one two ", "three ", "four"]),
        ("exactly8   next", ["exactly8   ", "next"]),
        ("a abcdefghijklmnopqr b", ["a ", "abcdefgh", "ijklmnop", "qr b"]),
        ("你好你好你好 a", ["你好你好", "你好 a"]),
        (" " * 20, [" " * 20]),
    ],
)
def test_text_wraps_between_words_and_only_a_word_too_wide_is_cut(text, rows):
    assert [row.text.plain for row in wrap(text, 8)] == rows


def test_markdown_is_drawn_without_its_marks():
    text = "# Title\n- **bold** in __init__.py\n\n| a | bb |\n|---|---|\n| ccc | [d](http://e) |"
    rows = [strip.text.rstrip() for strip in painted(Markdown().rows(text, 40), 40)]
    assert rows[:4] == ["Title", "• bold in __init__.py", "", "a    bb"]
    assert rows[5] == "ccc  d (http://e)"


def test_a_wide_table_wraps_within_its_columns():
    text = "| Name | Does | Test |\n|-|-|-|\n| total | adds up all the prices | test_total |"
    rows = [strip.text.rstrip() for strip in painted(Markdown().rows(text, 32), 32)]
    assert rows == [
        "Name   Does           Test",
        "─" * 32,
        "total  adds up all    test_total",
        "       the prices",
    ]


def test_long_code_tables_and_lines_lose_nothing_at_the_cuts():
    code = "\n".join(f"x = {number}" for number in range(100))
    words = " ".join(f"w{number}" for number in range(2000))
    text = f"```py\n{code}\n```\n" + "| cell |\n" * 100 + f"{words}\n```\nlast\n```"
    shown = " ".join(row.text.plain for row in Markdown().rows(text, 60)).split()
    assert shown == [*code.split(), *["cell"] * 100, *words.split(), "last"]
    assert code_blocks(text) == [code, "last"]


def test_a_text_that_is_replaced_is_drawn_afresh():
    shown = Markdown()
    shown.rows("One\n\n```\nopen", 40)
    assert [row.text.plain for row in shown.rows("# Two", 40)] == ["Two"]


def contrast(one, other):
    def light(colour):
        parts = [value / 255 for value in bytes.fromhex(colour[1:])]
        r, g, b = (v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in parts)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05

    return max(light(one), light(other)) / min(light(one), light(other))


@pytest.mark.parametrize("few_colours", [False, True])
@pytest.mark.parametrize("name", ["forge", "marble"])
def test_every_text_colour_is_readable_on_its_grounds(name, few_colours):
    colours = themes.load(name, few_colours).colours
    assert colours.keys() == themes.load("forge").colours.keys()
    inks = ["text", "muted", "gold", "good", "warn", "bad", "keyword", "string", "number", *CAST]
    for ground in ("ground", "surface", "added", "removed"):
        assert [ink for ink in inks if contrast(colours[ink], colours[ground]) < 4.5] == []


def test_a_users_theme_adds_to_a_built_in_one_and_a_broken_one_is_named():
    folder = paths.config_dir() / "themes"
    folder.mkdir(parents=True)
    (folder / "mine.toml").write_text('[colours]\ngold = "#00FF00"')
    (folder / "broken.toml").write_text('[colours]\ngold = "shiny"')
    assert themes.load("mine").colours == {**themes.load("forge").colours, "gold": "#00FF00"}
    with pytest.raises(ConfigError, match=r"broken\.toml"):
        themes.load("broken")


@pytest.mark.parametrize("agent", CAST)
def test_a_portrait_draws_in_both_sizes_and_gives_the_theme_its_accent(agent):
    data = tomllib.loads((bundled.ASSETS / "portraits" / f"{agent}.toml").read_text())
    assert themes.load("forge").colours[agent] == data["accent"]
    for art, size in portrait.PIXELS.items():
        face = portrait.half_blocks(agent, art, ("happy",))
        assert [text.cell_len for text in face] == [size] * (size // 2)
        assert portrait.pixels(agent, art, ("happy",)) != portrait.pixels(agent, art, ("neutral",))


def test_a_files_own_name_outranks_scattered_letters():
    paths = ["tools/table.py", "src/shop/totals.py", "tests/test_totals.py", "README.md"]
    assert matching("tota", paths, 9) == ["src/shop/totals.py", paths[2], paths[0]]


async def test_a_question_of_several_lines_keeps_them_on_its_card():
    question = events.Choose("dokimasia", "They need:\n• APP_SECRET_KEY\n• `.env`", ("Yes",))
    assert form_for(question).body.plain == "They need:\n• APP_SECRET_KEY\n• .env"
