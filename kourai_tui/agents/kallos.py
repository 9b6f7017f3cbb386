"""Kallos: lints and formats what the order touched, and weeds the new comments."""

import asyncio
import os
import re
from collections.abc import Sequence

from kourai_tui.agents import wording
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report
from kourai_tui.core.plaintext import count
from kourai_tui.events import Activity, LintRan
from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.languages.comments import new_comments
from kourai_tui.proof.linters.findings import Finding, LintReport

_FINDINGS_SHOWN = 50


async def run(brief: Brief, bench: Bench) -> Report:
    leads = brief.leads("kallos")
    job = wording.job(brief.order) if brief.order else "lint"
    bench.emit(Activity("Running the linter"))
    lint = first = await _lint(brief, bench, job)
    diffs = await asyncio.to_thread(bench.forge.changes)
    tasks = [describe(lint.findings, bench)] * (bool(lint.findings) and job != "format")
    if leads and job not in ("lint", "format"):
        tasks.append(
            f"Carry out the order on: {', '.join(map(bench.relative, _scope(brief, bench)))}"
        )
    elif not leads and not any(report.agent == "kallos" for report in brief.reports):
        tasks += _comments(diffs, bench)
    if tasks and bench.has_model:
        await bench.work("kallos", brief, "\n\n".join([*tasks, _python_floor(bench)]).strip())
        lint = await _lint(brief, bench, job)
    fixed = first.fixed + lint.fixed * (lint is not first)
    findings = tuple(map(str, lint.findings))
    if lint.tool and not lint.problem:
        files = _scope(brief, bench) if leads else tuple(diff.path for diff in diffs)
        bench.emit(LintRan(files, fixed, len(findings), findings[:_FINDINGS_SHOWN]))
    summary = _summary(lint, fixed, len({*first.formatted, *lint.formatted}))
    listed = describe(lint.findings, bench) if findings else summary
    return Report("kallos", summary, listed, data={"findings": len(findings), "show": leads})


async def _lint(brief: Brief, bench: Bench, job: str) -> LintReport:
    linter = bench.prover.linter
    if not brief.leads("kallos") or job not in ("lint", "format", "clean"):
        return await linter.tidy()
    restyle = None if job == "clean" else job == "format"
    return await linter.sweep(_scope(brief, bench), fix=job != "format", restyle=restyle)


def describe(findings: Sequence[Finding], bench: Bench) -> str:
    rows = [
        f"- `{bench.relative(f.path)}:{f.line}` {f.code} {f.message}"
        for f in findings[:_FINDINGS_SHOWN]
    ]
    rest = [f"- and {len(findings) - len(rows):,} more"] * (len(findings) > len(rows))
    return "\n".join(["The linter still finds:", *rows, *rest])


def _scope(brief: Brief, bench: Bench) -> tuple[str, ...]:
    return brief.files or (os.path.relpath(bench.workspace.cwd, bench.workspace.root),)


def _comments(diffs: Sequence[FileDiff], bench: Bench) -> list[str]:
    """Of a docstring that was there before, only the new lines are hers to judge."""
    rows = []
    for diff in diffs:
        for comment in new_comments(diff):
            lines = enumerate(comment.text.split("\n"), comment.line)
            if new := {number: text.strip() for number, text in lines if number in diff.touched}:
                words = "\n".join(new.values())[:400]
                rows.append(f"- {bench.relative(diff.path)}:{min(new)} {words!r}")
    return ["\n".join(["Judge these new comments and docstrings:", *rows[:40]])] if rows else []


def _python_floor(bench: Bench) -> str:
    for folder in (bench.workspace.cwd, bench.workspace.root):
        if (file := folder / "pyproject.toml").is_file():
            text = file.read_text(errors="replace")
            if found := re.search(r"""(?m)^(?:requires-)?python\s*=\s*["']([^"']+)""", text):
                return f"The project supports Python {found[1]}."
    return ""


def _summary(lint: LintReport, fixed: int, formatted: int) -> str:
    if lint.problem or not lint.tool:
        return f"Not checked: {lint.problem or 'no linter for these files'}"
    parts = [f"{count(len(lint.findings), 'finding')} left" if lint.findings else "Clean"]
    parts += [f"fixed {fixed}"] * bool(fixed)
    parts += [f"formatted {count(formatted, 'file')}"] * bool(formatted)
    return "; ".join(parts)
