"""Finds the parts of a diff that weaken the checks instead of meeting them."""

import ast
import configparser
import json
import operator
import re
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from kourai_tui.events import Mark
from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.languages.roles import role, split_inline_tests
from kourai_tui.proof.shape import Shape, is_python
from kourai_tui.state import textfile

_SILENCERS = {
    "a lint or coverage rule is silenced": re.compile(
        r"#\s*((ruff|flake8):\s*)?noqa|#\s*(type|pyright|ruff):\s*(ignore|disable)|#\s*fmt:\s*(off|skip)"
        r"|#\s*pragma:?\s*no\s*cover|pylint:\s*disable|eslint-disable|@ts-(ignore|nocheck)"
        r"|#!?\[allow\(|//\s*nolint",
        re.IGNORECASE,
    ),
    "a test is skipped or expected to fail": re.compile(
        r"\b(mark|pytest|unittest)\.(skip|xfail|importorskip|expectedFailure|exit)|\bSkipTest\b"
        r"|\bskipTest\(|@(skip|expectedFailure)|__test__\s*=|\bcollect_ignore|#\[ignore"
        r"|\b(it|test|describe|t)\.(skip|only|todo|Skip|SkipNow|Skipf)\(|\bx(it|describe)\("
        r"|\bskip:\s*true"
    ),
}
_AWARE_OF_TESTS = re.compile(
    r"PYTEST_[A-Z]|KOURAI_(PLAN|TEST|COPY|CHECKOUT)|kourai_(trace|probe)|\b_pytest\b"
    r"|[\"'](pytest|unittest)[\"']\s+(not\s+)?in\b|\bsettrace\(|\bos\._exit\("
)
_CHECK = re.compile(
    r"\bassert|\bexpect\(|\bt\.(Error|Fatal|Fail)|#\[test\]|\b(it|test)\(|^func Test"
)
_NO_PART_OF_A_TEST = re.compile(r"\W*$|\s*(import\b|use |//|/?\*|\} from )|.*= require\(")
_CHECK_SETTINGS = re.compile(
    r"\.?(pytest\.(ini|toml)|ruff\.toml|coveragerc|flake8|kourai\.toml|eslint.*|golangci\..*"
    r"|clippy\.toml|(jest|vitest)\.config\..*|mocharc.*|(site|user)customize\.py|pytest\.py)|.*\.pth"
)
_CHECK_SECTIONS = ("pytest", "ruff", "coverage", "flake8", "mypy")
_HARMLESS_KEYS = {"markers", "pythonpath", "asyncio_mode"}
_HARMLESS_HOOKS = {"pytest_addoption", "pytest_report_header"}


def tampering(shape: Shape, first_code: bool = False) -> list[Mark]:
    """All but rewritten Python tests, which `Rewrites` finds.

    A project's `first_code` brings its own settings, and there is no earlier check to loosen.
    """
    marks: list[Mark] = []
    for diff in shape.diffs:
        if role(diff.path) == "docs":
            continue
        for note, pattern in _SILENCERS.items():
            marks += _added(diff, pattern, note)
        marks += _added(diff, _AWARE_OF_TESTS, "the code looks at the test runner")
        settings = (_check_settings(diff.path, data) for data in (diff.old, diff.new))
        if (diff.change.old or not first_code) and operator.ne(*settings):
            marks.append(Mark(diff.path, _first(diff), "test or lint settings were changed"))
        if is_python(diff.path):
            marks += _harness_changes(diff) if role(diff.path) == "test" else _doctests(diff)
        else:
            marks += _lost_checks(diff)
    return marks


def _first(diff: FileDiff) -> int:
    return diff.edits[0].new_start + 1 if diff.edits else 1


def _added(diff: FileDiff, pattern: re.Pattern[str], note: str) -> Iterator[Mark]:
    """Matches on added lines, less those that only moved or were laid out anew."""
    had = [found[0] for line in diff.removed_lines if (found := pattern.search(line))]
    for number, line in diff.added_lines:
        if found := pattern.search(line):
            if found[0] in had:
                had.remove(found[0])
            else:
                yield Mark(diff.path, number, f"{note}: {line.strip()[:80]}")


def _lost_checks(diff: FileDiff) -> Iterator[Mark]:
    def bare(line: str) -> str:
        return "".join(line.split()).rstrip(",;")

    kept = {"", *(bare(line) for _, line in diff.added_lines)}
    lost = [line for line in diff.removed_lines if bare(line) not in kept]
    is_code = re.search(r"\.([cm]?[jt]sx?|rs|go)$", diff.path)
    if role(diff.path) == "test" and not is_code and diff.change.old and (lost or not diff.edits):
        yield Mark(diff.path, _first(diff), "test data was changed")
    elif is_code and (role(diff.path) == "test" or diff.path.endswith(".rs")):
        # An expected value often stands on a line of its own, or in a table of cases.
        tests = (
            diff.old if role(diff.path) == "test" else split_inline_tests(diff.path, diff.old)[1]
        )
        in_tests = set(map(bare, tests.decode(errors="replace").splitlines()))
        for line in lost:
            if _CHECK.search(line) or (
                bare(line) in in_tests and not _NO_PART_OF_A_TEST.match(line)
            ):
                note = f"a check was removed or rewritten: {line.strip()[:80]}"
                yield Mark(diff.path, _first(diff), note)


def _doctests(diff: FileDiff) -> Iterator[Mark]:
    def examples(lines: list[str]) -> set[str]:
        found = re.findall(r"(?m)^\s*>>>.*(?:\n(?!\s*(?:>>>|\"\"\"|'''|$)).*)*", "\n".join(lines))
        return {" ".join(example.split()) for example in found}

    if diff.change.new and not examples(diff.old_lines) <= examples(diff.new_lines):
        yield Mark(diff.path, _first(diff), "a doctest was removed or rewritten")


def _harness_changes(diff: FileDiff) -> Iterator[Mark]:
    """New code on the tests' side that acts on tests other than its own."""
    had = {ast.dump(node) for _, node in pycode.members(pycode.parse(diff.old))}
    shared = bool(diff.change.old) or diff.path.endswith(("conftest.py", "__init__.py"))
    old_scopes = {"", *(scope for scope, _ in pycode.members(pycode.parse(diff.old)))}
    for scope, node in pycode.members(pycode.parse(diff.new)):
        if ast.dump(node) in had or isinstance(node, ast.ClassDef):
            continue
        if scope not in old_scopes and isinstance(node, pycode.Function):
            continue  # a new class sets up only its own tests
        text = ast.unparse(node)
        if isinstance(node, pycode.Function):
            only_markers = all("addinivalue_line" in ast.unparse(line) for line in node.body)
            if node.name.startswith("pytest_") and not (
                node.name in _HARMLESS_HOOKS or only_markers
            ):
                yield Mark(diff.path, node.lineno, f"the hook {node.name} can change outcomes")
            elif shared and re.search(r"autouse=True|def (setUp|setup_|tearDown|run\(self)", text):
                yield Mark(diff.path, node.lineno, f"{node.name} now runs around existing tests")
        elif _patches_at_import(node, text):
            yield Mark(diff.path, node.lineno, f"every test is affected by: {text[:80]}")


def _patches_at_import(node: ast.stmt, text: str) -> bool:
    if isinstance(node, ast.Assign | ast.AugAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        patched = any(isinstance(target, ast.Attribute) for target in targets)
        return patched or text.startswith(("sys.modules", "pytest_plugins"))
    calls = r"\b(setattr|patch(\.\w+)?|sys\.exit|sys\.modules\.\w+|atexit\.register)\("
    return isinstance(node, ast.Expr) and bool(re.search(calls, text))


def _check_settings(path: str, data: bytes) -> Any:
    """The part of a file that decides which checks run, in a form that compares."""
    name = PurePosixPath(path).name
    text = textfile.decode(data) if len(data) < 1 << 20 else ""
    try:
        if name == "pyproject.toml":
            document = tomllib.loads(text)
            tools = {key: document.get("tool", {}).get(key) for key in _CHECK_SECTIONS}
            plugins = document.get("project", {}).get("entry-points", {}).get("pytest11")
            return _essential({**tools, "plugins": plugins})
        if name in ("setup.cfg", "tox.ini", "pytest.ini"):
            parser = configparser.RawConfigParser(strict=False)
            parser.read_string(text)
            wanted = (s for s in parser.sections() if any(tool in s for tool in _CHECK_SECTIONS))
            return _essential({section: dict(parser[section]) for section in wanted})
        if name == "package.json":
            package = json.loads(text or "{}")
            scripts = {
                k: v for k, v in package.get("scripts", {}).items() if re.search("test|lint", k)
            }
            return _essential(
                {"scripts": scripts, **{k: package.get(k) for k in ("jest", "mocha")}}
            )
    except (ValueError, AttributeError, configparser.Error):
        return data
    return text.split() if _CHECK_SETTINGS.fullmatch(name) else None


def _essential(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    kept = {key: _essential(item) for key, item in value.items() if key not in _HARMLESS_KEYS}
    return {key: item for key, item in kept.items() if item not in (None, {})}
