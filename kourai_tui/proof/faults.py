"""Plants small faults in the changed lines and counts those the tests catch."""

import ast
import asyncio
import itertools
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from kourai_tui.core.plaintext import count
from kourai_tui.events import Mark, ProofLine
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.store import Entry
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.lines import Judged, located
from kourai_tui.proof.runners.runs import Plan, TestRun
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.statements import Statement
from kourai_tui.proof.trial import Trial

MOST_TRIED = 16
# Faults beyond those that are tried are only counted, and no further than this.
_MOST_COUNTED = 200
# A faulty run counts as hung after this many seconds and this many times the sound run's time.
_HUNG_SECONDS = 5
_HUNG_FACTOR = 5
_SHOWN_CHARS = 50
_UTF8_BOM = b"\xef\xbb\xbf"
# Fields of a syntax node that hold types or patterns, where no fault is planted.
_SKIPPED_FIELDS = ("annotation", "returns", "pattern")
_PAIRS = (
    (ast.Lt, ast.LtE),
    (ast.Gt, ast.GtE),
    (ast.Eq, ast.NotEq),
    (ast.In, ast.NotIn),
    (ast.Is, ast.IsNot),
    (ast.And, ast.Or),
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div),
)
_SWAPS: dict[type, type] = {
    **dict(_PAIRS),
    **{second: first for first, second in _PAIRS},
    ast.FloorDiv: ast.Mult,
}
# No test should be asked to notice these.
_LOGGING_CALL = re.compile(r"(print|.*\b(_?log(ger|ging)?|warnings)\.\w+)\(", re.IGNORECASE)


@dataclass(frozen=True)
class Fault:
    """One small, deliberate mistake in a changed statement.

    Attributes:
        what: The mistake in words, such as "`a < b` becoming `a <= b`".
        source: The whole file with the mistake in it.
    """

    statement: Statement
    line: int
    what: str
    source: bytes


@dataclass(frozen=True)
class FaultReport:
    """How the tests did against the planted faults.

    Attributes:
        survivors: A mark for each fault that no test noticed.
        untried: How many were left over, for lack of time or beyond `MOST_TRIED`.
        why_not: Why none was planted.
    """

    caught: int = 0
    survivors: tuple[Mark, ...] = ()
    untried: int = 0
    why_not: str = ""

    def judged(self) -> Judged:
        """The Faults line. Survivors do not bar `proven`: a fault may change nothing at all."""
        tried = self.caught + len(self.survivors)
        if not tried:
            why = "no time" if self.untried else "nothing to plant a fault in"
            return Judged(ProofLine("Faults", "unmeasured", f"not measured: {self.why_not or why}"))
        summary = f"the tests caught {self.caught} of {count(tried, 'planted fault')}"
        if self.untried:
            summary += f" ({self.untried} more not tried)"
        details = tuple(map(located, self.survivors))
        line = ProofLine("Faults", "warn" if details else "ok", summary, details)
        return Judged(line, marks=self.survivors)


async def plant(trial: Trial, tip: str, shape: Shape, found: Evidence) -> FaultReport:
    """Plant one fault at a time in `tip` and run the tests that reach it, until time is up."""
    if why_not := _why_not(trial, found):
        return FaultReport(why_not=why_not)
    deadline = time.monotonic() + trial.settings.proof.fault_seconds
    hung_after = _HUNG_SECONDS + _HUNG_FACTOR * found.after.seconds
    uncovered = found.uncovered or ()
    covered = [statement for statement in shape.statements if statement not in uncovered]
    faults = await asyncio.to_thread(_choose_faults, shape, covered)
    caught = 0
    survivors = []
    for fault in faults[:MOST_TRIED]:
        seconds_left = deadline - time.monotonic()
        if seconds_left <= 0:
            break
        tree = await asyncio.to_thread(_tree_with, trial, tip, shape, fault)
        plan = Plan.only(_tests_that_reach(fault, found.after))
        run = await trial.run(tree, plan, fresh=True, timeout=min(seconds_left, hung_after))
        if run.problem and run.seconds >= seconds_left:  # the deadline ended it, not the fault
            break
        if run.problem or run.having("failed"):
            caught += 1
        else:
            note = f"no test notices {fault.what}"
            survivors.append(Mark(fault.statement.path, fault.line, note))
    return FaultReport(caught, tuple(survivors), untried=len(faults) - caught - len(survivors))


def _why_not(trial: Trial, found: Evidence) -> str:
    """Why no fault can be planted; empty if one can."""
    if not trial.settings.proof.fault_seconds:
        return "`proof.fault_seconds` is 0"
    if trial.project.in_place:
        return "faults are never planted in your own folder"
    if found.after.hits is None or not trial.runner.selects:
        return "it needs pytest as the test command"
    if (
        found.newly_failing
        or found.flaky
        or found.after.problem
        or not found.after.having("passed")
    ):
        return "the tests must pass first"
    return ""


def _tests_that_reach(fault: Fault, run: TestRun) -> set[str]:
    """The passing tests that run the faulty statement."""
    passing = set(run.having("passed"))
    places = fault.statement.places
    if reaching := {test for test in passing if run.ran(test) & places}:
        return reaching
    # The statement runs on import. The tests that run any changed line are likeliest to notice.
    return passing.intersection(run.hits or ()) or passing


def _tree_with(trial: Trial, tip: str, shape: Shape, fault: Fault) -> str:
    """Store `tip` with the fault in it. It blocks."""
    store = trial.project.store
    path = fault.statement.path
    entry = next(diff.change.new for diff in shape.code if diff.path == path)
    assert entry
    return store.tree_with(tip, {path: Entry(entry.mode, store.write(fault.source))})


def _choose_faults(shape: Shape, statements: list[Statement]) -> list[Fault]:
    """The faults in the order to try them: one in each statement before a second in any."""
    diffs = {diff.path: diff for diff in shape.code}
    per_statement = [_faults_in(diffs[statement.path], statement) for statement in statements]
    in_turns = itertools.chain.from_iterable(itertools.zip_longest(*per_statement))
    faults = (fault for fault in in_turns if fault is not None)
    return list(itertools.islice(faults, _MOST_COUNTED))


def _faults_in(diff: FileDiff, statement: Statement) -> Iterator[Fault]:
    """Every fault that can be planted in the added lines of one statement."""
    tree = pycode.parse(diff.new)
    # The syntax tree counts columns in bytes of UTF-8, so they fit no other encoding.
    is_utf8 = diff.new.decode(errors="replace").encode() == diff.new
    if tree is None or not is_utf8:
        return
    lines = diff.new.removeprefix(_UTF8_BOM).splitlines(keepends=True)
    for node in _nodes_on(tree, statement.lines):
        if node.lineno not in diff.touched:
            continue
        if replacement := _faulty_version(node):
            was = ast.unparse(node)
            what = f"`{was[:_SHOWN_CHARS]}` becoming `{replacement[:_SHOWN_CHARS]}`"
            yield Fault(statement, node.lineno, what, _replaced(lines, node, replacement))


def _replaced(lines: list[bytes], node: ast.expr | ast.stmt, replacement: str) -> bytes:
    """The source with the text of one node replaced, and every other byte as it was."""

    def offset(line: int, column: int) -> int:
        return sum(map(len, lines[: line - 1])) + column

    start = offset(node.lineno, node.col_offset)
    end = offset(node.end_lineno or 1, node.end_col_offset or 0)
    if isinstance(node, ast.expr):
        replacement = f"({replacement})"
    source = b"".join(lines)
    return source[:start] + replacement.encode() + source[end:]


def _nodes_on(node: ast.AST, lines: range) -> Iterator[ast.expr | ast.stmt]:
    """The nodes on these lines that may take a fault, expressions before their statement."""
    for child in _children(node):
        first = getattr(child, "lineno", lines.start)
        last = getattr(child, "end_lineno", lines.stop)
        if first >= lines.stop or last < lines.start or _is_message(child):
            continue
        if isinstance(child, ast.expr):
            yield child
        yield from _nodes_on(child, lines)
        if isinstance(child, ast.stmt) and first in lines and last in lines:
            yield child


def _children(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes directly within one, without annotations and patterns."""
    for name, value in ast.iter_fields(node):
        if name in _SKIPPED_FIELDS:
            continue
        values = value if isinstance(value, list) else [value]
        yield from (child for child in values if isinstance(child, ast.AST))


def _is_message(node: ast.AST) -> bool:
    """Whether it is an f-string, or a statement that prints or logs."""
    if isinstance(node, ast.JoinedStr):
        return True
    return isinstance(node, ast.Expr) and bool(_LOGGING_CALL.match(ast.unparse(node)))


def _faulty_version(node: ast.AST) -> str:
    """The node's source with one mistake in it; empty where no kind of fault fits."""
    changed: ast.AST
    match node:
        case ast.Compare(left, [op, *ops], comparators) if type(op) in _SWAPS:
            changed = ast.Compare(left, [_SWAPS[type(op)](), *ops], comparators)
        case ast.BoolOp(op, values):
            changed = ast.BoolOp(_SWAPS[type(op)](), values)
        case ast.BinOp(left, op, right) if type(op) in _SWAPS:
            changed = ast.BinOp(left, _SWAPS[type(op)](), right)
        case ast.UnaryOp(ast.Not(), operand):
            changed = operand
        case ast.Constant(bool(value)):
            changed = ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            changed = ast.Constant(value + 1)
        case ast.Call(ast.Name("min" | "max" as name), args, keywords):
            changed = ast.Call(ast.Name("max" if name == "min" else "min"), args, keywords)
        case ast.Expr(ast.Call() | ast.Await()) | ast.Raise() | ast.AugAssign() | ast.Break():
            changed = ast.Pass()
        case ast.Return(value) if value and ast.unparse(value) not in ("None", "True", "False"):
            changed = ast.Return(ast.Constant(None))
        case _:
            return ""
    return ast.unparse(changed)
