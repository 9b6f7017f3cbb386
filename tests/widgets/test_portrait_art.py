"""Every portrait is whole, and every face can be told from the others."""

import itertools
import re
import tomllib

import pytest

from kourai_tui.core import bundled
from kourai_tui.core.cast import CAST
from kourai_tui.widgets.portrait import PIXELS, pixels

EXPRESSIONS = ("neutral", "happy", "focused", "worried", "blush", "jealous")
FRAMES = (*EXPRESSIONS, "blink", "talk")
FOLDER = bundled.ASSETS / "portraits"

everyone = pytest.mark.parametrize("agent", sorted(CAST))
both_sizes = pytest.mark.parametrize("art", sorted(PIXELS))


def source(agent):
    return tomllib.loads((FOLDER / f"{agent}.toml").read_text("utf-8"))


def pixels_apart(one, other):
    return sum(a != b for a, b in zip(itertools.chain(*one), itertools.chain(*other), strict=True))


def test_the_portraits_are_those_of_the_cast():
    assert {file.stem for file in FOLDER.glob("*.toml")} == set(CAST)


@everyone
@both_sizes
def test_the_base_is_square_and_every_frame_lies_within_it(agent, art):
    drawing, size = source(agent)[art], PIXELS[art]
    assert set(drawing) == {"base", *FRAMES}
    assert [len(row) for row in drawing["base"].split()] == [size] * size
    for frame in FRAMES:
        (left, top), rows = drawing[frame]["at"], drawing[frame]["grid"].split()
        assert len({len(row) for row in rows}) == 1, f"{frame} is ragged"
        assert 0 <= left <= size - len(rows[0]), frame
        assert 0 <= top <= size - len(rows), frame


@everyone
def test_the_palette_holds_exactly_the_colours_in_use(agent):
    data = source(agent)
    grids = [data[art]["base"] for art in PIXELS]
    grids += [data[art][frame]["grid"] for art in PIXELS for frame in FRAMES]
    assert set("".join(grids)) - set(".\n") == set(data["palette"])
    for colour in (data["accent"], *data["palette"].values()):
        assert re.fullmatch("#[0-9A-F]{6}", colour)


@everyone
@both_sizes
def test_every_frame_differs_from_the_others(agent, art):
    for pair in itertools.combinations(FRAMES, 2):
        # A moving mouth may be slight. An expression must show at a glance.
        least = PIXELS[art] // 2 if set(pair) <= set(EXPRESSIONS) else 2
        assert pixels_apart(*(pixels(agent, art, (frame,)) for frame in pair)) >= least, pair


@everyone
@both_sizes
def test_blinking_and_talking_show_over_every_expression(agent, art):
    for expression, motion in itertools.product(EXPRESSIONS, ("blink", "talk")):
        still, moving = pixels(agent, art, (expression,)), pixels(agent, art, (expression, motion))
        assert still != moving, (expression, motion)


@everyone
@both_sizes
def test_a_blink_leaves_no_iris_showing(agent, art):
    irises = {source(agent)["palette"][key] for key in "IiJ"}
    for expression in EXPRESSIONS:
        shut = pixels(agent, art, (expression, "blink"))
        assert not irises & set(itertools.chain(*shut)), expression
