"""Finds what a change hides from the linter, by linting it once more without the hiding.

The experiment takes the change's new blanket suppressions out and puts the old lint settings back.
"""

import asyncio
import dataclasses
import json
import os
import re
import tomllib
from collections.abc import Awaitable, Callable, Iterator, MutableMapping, Sequence
from typing import Any

from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.project import Project
from kourai_tui.forge.store import FILE, Entry
from kourai_tui.proof.languages.roles import language
from kourai_tui.proof.linters.findings import LintReport

# Each comment or attribute that silences every rule, and what makes it silence none.
_BLANKETS = {
    r"(?i)(#\s*(?:(?:ruff|flake8)\s*:\s*)?)noqa(?!\s*:\s*[a-z]+\d)": r"\1note",
    r"(#\s*pylint:\s*)(?:disable\s*=\s*all\b|skip-file)": r"\1enable=syntax-error",
    r"(/[/*]\s*)(?:es|ox)lint-disable(?:-next-line|-line)?(?=\s*(?:$|\*/|--))": r"\1note",
    r"(/[/*]\s*)biome-ignore(?:-all)? lint(?=:)": r"\1note",
    r"(//\s*)nolint(?::all\b|(?![:\w]))": r"\1note",
    r"(\ballow\((?:[^)]*,\s*)?)(?:warnings|clippy::all)\b": r"\1unknown_lints",
}
_NAMED = re.compile(
    r"#\s*(?:(?:ruff|flake8)\s*:\s*)?(?i:noqa)\s*:\s*\w.*|#\s*pylint:\s*disable.*"
    r"|/[/*]\s*(?:(?:es|ox)lint-disable|biome-ignore|nolint:).*|#!?\[(?:allow|expect)\(.*"
)
_SETTINGS_FILE = re.compile(
    r"\.?ruff\.toml|\.flake8|\.?pylintrc|eslint\.config\.\w+|\.eslint(rc.*|ignore)|biome\.jsonc?"
    r"|\.oxlintrc\.json|\.?clippy\.toml|\.golangci\.\w+"
)
# The files that hold lint settings among other things, and the keys that lead to those.
_SETTINGS_KEYS = {
    "pyproject.toml": (("tool", "ruff"), ("tool", "flake8"), ("tool", "pylint")),
    "Cargo.toml": (("lints",), ("workspace", "lints")),
    "package.json": (("eslintConfig",), ("eslintIgnore",), ("scripts", "lint")),
}
_LANGUAGE_VERSION = re.compile(rb"""\b(target-version|msrv|ecmaVersion)["']? *[:=] *[\w."']+""")
_SHARED_WITH_FLAKE8 = ("setup.cfg", "tox.ini")


async def with_hidden_findings(
    project: Project, base: str, tip: str, introduced: Callable[[str], Awaitable[LintReport]]
) -> LintReport:
    """The report on `tip`, with the findings in its changed lines that the change itself hides.

    `introduced` lints a tree and compares it with `base`.
    """
    report = await introduced(tip)
    if report.problem or not report.tool:
        return report
    diffs = await asyncio.to_thread(project.diff, base, tip)
    named = await asyncio.to_thread(_named_suppressions, diffs)
    report = dataclasses.replace(report, notes=(*report.notes, *named))
    exposed = await asyncio.to_thread(_without_hiding, project, tip, diffs)
    if exposed == tip:
        return report
    touched = {diff.path: diff.touched for diff in diffs}
    seen = {(each.path, each.line, each.code) for each in report.findings}
    hidden = [
        dataclasses.replace(each, message=f"{each.message} (silenced by this change)")
        for each in (await introduced(exposed)).findings
        if each.line in touched.get(each.path, ()) and (each.path, each.line, each.code) not in seen
    ]
    return dataclasses.replace(report, findings=(*report.findings, *hidden))


def new_lines_with(
    diffs: Sequence[FileDiff], matches: Callable[[str], object]
) -> Iterator[tuple[FileDiff, int]]:
    """The added lines of code that match, each with its index in the new file.

    Not among them is a line that only moved, or that takes the place of one that matched.
    """
    code = [diff for diff in diffs if language(diff.path)]
    removed = {
        text.strip()
        for diff in code
        for edit in diff.edits
        for text in diff.old_lines[edit.old_start : edit.old_end]
    }
    for diff in code:
        for edit in diff.edits:
            had = sum(1 for text in diff.old_lines[edit.old_start : edit.old_end] if matches(text))
            added = range(edit.new_start, edit.new_end)
            found = [index for index in added if matches(diff.new_lines[index])]
            if len(found) > had:
                yield from ((diff, i) for i in found if diff.new_lines[i].strip() not in removed)


def _named_suppressions(diffs: Sequence[FileDiff]) -> list[str]:
    notes = []
    for diff, index in new_lines_with(diffs, _NAMED.search):
        text = diff.new_lines[index]
        if not _is_blanket(text) and (found := _NAMED.search(text)):
            notes.append(f"{diff.path}:{index + 1}: new suppression: {found[0].strip()[:80]}")
    return notes


def _is_blanket(text: str) -> bool:
    return any(re.search(pattern, text) for pattern in _BLANKETS)


def _without_hiding(project: Project, tip: str, diffs: Sequence[FileDiff]) -> str:
    """`tip` with the old lint settings, and with its new blanket suppressions made harmless."""
    store = project.store
    sources: dict[str, list[bytes]] = {}
    for diff, index in new_lines_with(diffs, _is_blanket):
        rows = sources.setdefault(diff.path, diff.new.split(b"\n"))
        for pattern, harmless in _BLANKETS.items():
            if index < len(rows):
                rows[index] = re.sub(pattern.encode(), harmless.encode(), rows[index])
    entries: dict[str, Entry | None] = {
        path: Entry(FILE, store.write(b"\n".join(rows))) for path, rows in sources.items()
    }
    for diff in diffs:
        name = os.path.basename(diff.path)
        is_flake8s = name in _SHARED_WITH_FLAKE8 and b"[flake8]" in diff.old + diff.new
        if _SETTINGS_FILE.fullmatch(name) or is_flake8s:
            restored = diff.old
        elif name not in _SETTINGS_KEYS or not (restored := _with_old_settings(name, diff)):
            continue
        restored = _with_language_version_of(diff.new, restored)
        entries[diff.path] = Entry(FILE, store.write(restored)) if restored else None
    return store.tree_with(tip, entries)


def _with_language_version_of(new: bytes, restored: bytes) -> bytes:
    """Old settings with the new ones' version of the language, if that is higher."""
    was = _LANGUAGE_VERSION.search(restored)
    now = _LANGUAGE_VERSION.search(new)
    if was and now and _numbers_in(now[0]) > _numbers_in(was[0]):
        return restored.replace(was[0], now[0])
    return restored


def _numbers_in(setting: bytes) -> list[int]:
    return list(map(int, re.findall(rb"\d+", setting)))


def _with_old_settings(name: str, diff: FileDiff) -> bytes:
    """A manifest's new content with its old lint settings; empty if those did not change."""
    is_json = name.endswith(".json")
    parse = json.loads if is_json else tomllib.loads
    try:
        old = parse(diff.old.decode()) if diff.old else {}
        new = parse(diff.new.decode())
        changed = [keys for keys in _SETTINGS_KEYS[name] if _at(old, keys) != _at(new, keys)]
        for keys in changed:
            _put(new, keys, _at(old, keys))
    except (ValueError, AttributeError):  # the linter and the tests report a broken manifest
        return b""
    if not changed:
        return b""
    if is_json:
        return json.dumps(new, indent=2).encode() + b"\n"
    import tomlkit

    return tomlkit.dumps(new).encode()


def _at(table: Any, keys: Sequence[str]) -> Any:
    for key in keys[:-1]:
        table = table.get(key, {})
    return table.get(keys[-1])


def _put(table: MutableMapping[str, Any], keys: Sequence[str], value: Any) -> None:
    for key in keys[:-1]:
        table = table.setdefault(key, {})
    if value is None:
        del table[keys[-1]]
    else:
        table[keys[-1]] = value
