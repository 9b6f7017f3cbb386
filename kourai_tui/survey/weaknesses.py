"""Finds what is weak in the text of a module, and in the docs."""

import re
from collections.abc import Collection, Iterator, Sequence

from kourai_tui.agents.claims.check import check_all
from kourai_tui.agents.claims.project import ProjectFiles
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.core.plaintext import count
from kourai_tui.forge.project import Project
from kourai_tui.proof.languages.language import descendants, text
from kourai_tui.proof.languages.source import Function, ParsedFile, Statement
from kourai_tui.proof.linters.findings import Finding
from kourai_tui.state.surveys import Weakness
from kourai_tui.survey.modules import SurveyedTree

_BRANCH = re.compile(
    r"(if|elif|for|for_in|while|except|catch|case)_(statement|clause|expression)"
    r"|match_arm|(expression|switch)_case|(conditional|ternary)_expression"
)
_TANGLED_BRANCHES = 8
# To bring a larger function under that is the work of hours.
_MOST_BRANCHES = 24
_LINES_NAMED = 8
_WELL_TESTED = 0.9
# A shorter function is no labour to test, and says what it does without a comment.
_LEAST_STATEMENTS = 3
_TODO = re.compile(r"\b(?:TODO|FIXME)\b(?:\(\w*\))?[: ]+(\w[^\n]{5,100})")
_SUPPRESSION = re.compile(
    rb"(?i)#.*\b(noqa|(type|pyright|mypy|ty):\s*ignore|pylint:\s*(disable|skip))"
    rb"|/[/*].*(lint-disable|biome-ignore|nolint|@ts-(ignore|expect-error|nocheck))"
    rb"|#!?\[(allow|expect)\("
)
_MOST_DOCS = 30
# These tell of what the project once had.
_HISTORY = re.compile(r"(?i)change|history|news|release|migrat|upgrad")


def in_module(
    source: ParsedFile, run: Collection[Statement] | None, findings: Sequence[Finding]
) -> tuple[Weakness, ...]:
    """The module's weaknesses, but for its surviving faults. `run` is None if it is not known."""
    found = list(_todos(source))
    if findings:
        first = findings[0]
        detail = f"{count(len(findings), 'finding')}, such as {first.code} {first.message}"
        detail = detail.rstrip(".")
        found.append(Weakness("findings", source.path, first.line, "", detail, len(findings)))
    for function in source.functions:
        if not function.is_anonymous and len(function.traceable) >= _LEAST_STATEMENTS:
            found += _in_function(function, run)
    return tuple(found)


def suppressions_in(source: ParsedFile) -> int:
    """How many of the module's lines tell a linter or a type checker to look away."""
    return len(_SUPPRESSION.findall(source.data))


def in_docs(project: Project, files: SurveyedTree) -> list[Weakness]:
    """The docs that name a file or a function that the project lacks. It blocks."""
    paths = [path for path in files.entries if path.endswith(".md") and not _HISTORY.search(path)]
    contents = files.contents({path: files.entries[path] for path in paths[:_MOST_DOCS]})
    sources = [
        Source(data.decode("utf-8-sig", "replace").replace("\r\n", "\n"), path)
        for path, data in contents.items()
    ]
    known = ProjectFiles(project.root, project.root, project.settings.python)
    return [
        Weakness("old_doc", claim.path, claim.line, claim.text, claim.evidence)
        for claim in check_all(sources, known, proof=None).claims
        if claim.status == "refuted" and claim.kind in ("file", "symbol")
    ]


def _in_function(function: Function, run: Collection[Statement] | None) -> Iterator[Weakness]:
    path = function.path
    line = function.lines[0]
    total = len(function.traceable)
    if not _is_documented(function) and _is_public(function):
        yield Weakness("undocumented", path, line, function.name, size=total)
    if run is None:
        return
    not_run = [each for each in function.traceable if each not in run]
    missed = len(not_run)
    if missed >= _LEAST_STATEMENTS:
        detail = f"no test runs {missed} of its {total} statements"
        if missed < total:
            detail += f" ({_lines_of(not_run)})"
        yield Weakness("untested", path, line, function.name, detail, missed)
    branches = len([node for node in descendants(function.body) if _BRANCH.fullmatch(node.type)])
    if branches >= _TANGLED_BRANCHES:
        # One that is not well tested is kept too, so that losing its tests does not mend it.
        is_safe = 1 - missed / total >= _WELL_TESTED
        size = branches if is_safe and branches <= _MOST_BRANCHES else 0
        yield Weakness("tangle", path, line, function.name, f"{branches} branches", size)


def _lines_of(statements: Sequence[Statement]) -> str:
    numbers = [str(each) for each in sorted({statement.lines[0] for statement in statements})]
    more = " and more" if len(numbers) > _LINES_NAMED else ""
    return f"on lines {', '.join(numbers[:_LINES_NAMED])}{more}"


def _is_public(function: Function) -> bool:
    source = function.source
    is_nested = any(each.start < function.start < each.end for each in source.functions)
    has_private_name = any(word.startswith("_") for word in function.name.split("."))
    is_an_entry_point = function.name in source.language.entry_points
    return not (
        is_nested or has_private_name or is_an_entry_point or source.language.is_private(function)
    )


def _is_documented(function: Function) -> bool:
    """Whether its body begins with a text, or a comment stands on the line before it."""
    language = function.source.language
    first = function.body.named_children[:1]
    if first and first[0].type == "expression_statement" and language.is_inert(first[0]):
        return True
    earlier_lines = function.source.data[: function.start].splitlines()[-2:]
    return any(
        line.strip().startswith(language.comment) or line.strip().endswith(b"*/")
        for line in earlier_lines
    )


def _todos(source: ParsedFile) -> Iterator[Weakness]:
    if not _TODO.search(source.data.decode(errors="replace")):
        return
    for node in descendants(source.root):
        if node.type.endswith("comment") and (note := _TODO.search(text(node))):
            yield Weakness("todo", source.path, node.start_point[0] + 1, note[1].strip(" */\r"))
