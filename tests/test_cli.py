"""The command line's parser, on anything that a shell may hand it."""

import contextlib
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kourai_tui import cli
from kourai_tui.commands import flags
from kourai_tui.core import cast

pytestmark = pytest.mark.slow

FLAGS = [name for action in cli.main_parser()._actions for name in action.option_strings]
VALUES = [
    "fix it",
    "",
    "--",
    "-",
    "techne,doki",
    "nan",
    "-1",
    "$2",
    "smart",
    "\udce9",
    "--budget=x",
]
words = st.lists(st.sampled_from([*FLAGS, *VALUES]) | st.text(max_size=5), max_size=6)
stages = st.lists(st.sampled_from([*cast.SPECIALISTS, "TECH", "@doki", "Kal"]), min_size=1)


@settings(max_examples=300)
@given(words)
def test_any_arguments_are_understood_or_refused_with_the_usage(argv):
    said = io.StringIO()
    try:
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            args = cli.main_parser().parse_intermixed_args(argv)
    except SystemExit as stop:
        assert stop.code in (0, 2) and "kourai" in said.getvalue()
    else:
        assert args.budget is None or 0 <= args.budget < float("inf")
        assert set(args.pipeline) <= set(cast.CAST)


@given(st.lists(st.text("ab é'", min_size=1), min_size=1, max_size=4), stages, st.data())
def test_flags_mean_the_same_wherever_they_stand_in_an_order(order, names, data):
    argv = [[word] for word in order]
    for flag in (["--yolo"], ["--budget", "$1.5"], ["--pipeline", ",".join(names)]):
        argv.insert(data.draw(st.integers(0, len(argv))), flag)
    args = cli.main_parser().parse_intermixed_args([word for group in argv for word in group])
    launch = flags.launch(args)
    assert (launch.order, launch.flags) == (" ".join(order), {"yolo": True, "budget": 1.5})
    assert launch.pipeline == tuple(dict.fromkeys(map(cast.resolve, names)))
