"""`kourai prove [REV]`: the proof for changes that you or any other agent made."""

import argparse
import asyncio
import contextlib
import dataclasses
import functools
import json
import os
import signal
import sys
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn, get_args

from kourai_tui.commands import flags, prove_hook, prove_reports
from kourai_tui.core.errors import ConfigError, KouraiError
from kourai_tui.core.plaintext import count, inert
from kourai_tui.events import Emit, Event, Kind, LineMeasured, Notice, Result, to_json
from kourai_tui.frontends import lines, printing
from kourai_tui.frontends.launch import signal_exit_code
from kourai_tui.orders import outcome
from kourai_tui.proof import approval
from kourai_tui.proof.headline import with_proof
from kourai_tui.proof.next_steps import next_step
from kourai_tui.proof.revision import Audit, Commit, prove_each, prove_since
from kourai_tui.state import config, keys
from kourai_tui.state.settings import Settings


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("revision", nargs="?", metavar="REV", help="default: uncommitted changes")
    add("--kind", choices=get_args(Kind), help="hold the change to this bar")
    add("--each", metavar="A..B", help="prove each commit of this range against its parent")
    add("--require", choices=["proven"], help="exit 1 on any other verdict")
    add("--approve", action="store_true", help="the change of behaviour is meant")
    add("--install", action="store_true", help="install each side's own dependencies, for the copy")
    add("--blind", action="store_true", help="have a model write tests from the commit messages")
    add("--order", metavar="TEXT", help="what the change is for, in their place; implies --blind")
    add("--model", metavar="PROVIDER/ID", help="the model that writes the blind tests")
    add("--code-quality", type=Path, metavar="FILE", help="also write a report for GitLab")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print one JSON event a line")
    formats.add_argument(
        "--markdown", action="store_true", help="print the proof for a pull request"
    )
    formats.add_argument(
        "--github", action="store_true", help="write a job's summary and annotations for GitHub"
    )
    formats.add_argument(
        "--hook", action="store_true", help="be the stop hook of Claude Code or another agent"
    )
    if "--hook" in sys.argv:  # a usage error's usual exit code would block the agent at every stop
        parser.error = functools.partial(_hook_usage_error, parser)  # type: ignore[method-assign]


def _hook_usage_error(parser: argparse.ArgumentParser, message: str) -> NoReturn:
    parser.exit(1, f"{parser.prog}: {message}\n")


def run(args: argparse.Namespace) -> int:
    """Prove what the arguments name, print the results and return the exit code."""
    args.blind = args.blind or args.order is not None
    given = {
        "--approve": args.approve,
        "--each": args.each is not None,
        "--install": args.install,
        "--blind": args.blind,
    }
    if args.hook and (other := next(filter(given.get, given), None)):
        printing.write(f"kourai prove: --hook does not go with {other}.", sys.stderr)
        return 1
    if args.hook:
        return prove_hook.run(args.revision or "HEAD", args.kind)
    if args.each is not None and args.revision:
        raise ConfigError("Give either REV or --each A..B, not both.")
    if args.each is not None and (args.github or args.code_quality):
        raise ConfigError("--github and --code-quality report on one change. Leave out --each.")
    if args.each is not None and args.order is not None:
        raise ConfigError("--order is about one change. With --each, use --blind.")
    if args.model and not args.blind:
        raise ConfigError("Only the blind tests use a model. Add --blind, or leave out --model.")
    try:
        return asyncio.run(_prove(args))
    except (KouraiError, OSError) as error:
        result = outcome.stopped_by(error)
    except asyncio.CancelledError:
        exit_code = signal_exit_code(signal.SIGINT)
        result = Result("none", "Stopped.", status="interrupted", exit_code=exit_code)
    printing.print_result(result, args.json)
    return result.exit_code


async def _prove(args: argparse.Namespace) -> int:
    if task := asyncio.current_task():
        printing.on_signal(task.cancel)
    only_results = args.each is not None
    show = printing.print_json if args.json and not only_results else _print_progress
    loaded = config.load(flags.here(), {"model": args.model} if args.model else {})
    for text in loaded.notices:
        show(Notice(text, "warning"))
    async with contextlib.AsyncExitStack() as stack:
        audit = None
        if args.blind:
            from kourai_tui.commands.prove_blind import auditing

            audit = await stack.enter_async_context(auditing(loaded.settings, args.order, show))
        if args.each is not None:
            return await _prove_each(args, loaded.settings, audit)
        return await _prove_one(args, loaded.settings, audit, show)


async def _prove_one(
    args: argparse.Namespace, settings: Settings, audit: Audit | None, show: Emit
) -> int:
    """Print the result of the changes since a revision."""
    revision = args.revision or "HEAD"
    proved = await prove_since(
        flags.here(), revision, settings, show, args.kind, installs=args.install, audit=audit
    )
    result = _with_approval(outcome.result_since(revision, proved), args.approve)
    if result.proof and not args.json and sys.stderr.isatty():
        print(file=sys.stderr)  # the verdict stands apart from the lines that were measured
    if args.markdown and result.proof:
        printing.write(inert(prove_reports.markdown(result)), sys.stdout)
    elif args.github:
        _report_to_github(result)
    else:
        printing.print_result(result, args.json)
    if args.code_quality:
        args.code_quality.write_text(keys.masker()(prove_reports.code_quality(result)))
    return _exit_code([result], args.require)


def _with_approval(result: Result, is_approved: bool) -> Result:
    """The result with its change of behaviour approved, or else with the way to do that."""
    if not (result.proof and approval.awaits_approval(result.proof)):
        return result
    if is_approved:
        return with_proof(result, approval.approve(result.proof))
    step = next_step(result.proof)
    if step and step.action == "approve":
        return dataclasses.replace(result, text=f"{result.text} To approve, add --approve.")
    return result


def _report_to_github(result: Result) -> None:
    printing.write(prove_reports.github_log(result), sys.stdout)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "a", encoding="utf-8", errors="replace") as file:
            printing.write(inert(prove_reports.markdown(result)), file)


def _exit_code(results: Sequence[Result], required: str | None) -> int:
    """1 if a result failed or falls short of the required verdict, or else that of any error."""
    judged = [each for each in results if each.status != "error"]
    if any(each.verdict == "failed" or required not in (None, each.verdict) for each in judged):
        return 1
    return max((each.exit_code for each in results), default=0)


def _print_progress(event: Event) -> None:
    """Print progress in words. Someone at a terminal also sees each line as it is measured."""
    if isinstance(event, LineMeasured) and sys.stderr.isatty():
        row = lines.proof_row(event.line, columns=printing.columns_of(sys.stderr))
        printing.write(inert(row), sys.stderr)
    else:
        printing.print_progress(event)


async def _prove_each(args: argparse.Namespace, settings: Settings, audit: Audit | None) -> int:
    """Print each commit's result as it comes. A commit that failed decides the exit code."""

    def show(event: Event) -> None:
        if isinstance(event, Notice):
            printing.print_progress(event)

    results = []
    commits = prove_each(
        flags.here(), args.each, settings, show, args.kind, installs=args.install, audit=audit
    )
    async with contextlib.aclosing(commits):
        async for each in commits:
            result = _with_approval(outcome.result_since("its parent", each.proved), args.approve)
            if each.error:
                result = outcome.stopped_by(each.error)
            results.append(result)
            printing.write(_commit_report(each.commit, result, args), sys.stdout)
    verdicts = Counter("error" if each.status == "error" else each.verdict for each in results)
    tally = ", ".join(f"{number} {verdict}" for verdict, number in verdicts.items())
    summary = f"{count(len(results), 'commit')}: {tally}." if results else "No commit is in range."
    printing.write(summary, sys.stderr if args.json else sys.stdout)
    return _exit_code(results, args.require)


def _commit_report(commit: Commit, result: Result, args: argparse.Namespace) -> str:
    """One commit's result, in the format that was asked for."""
    if args.json:
        return json.dumps({**to_json(result), "commit": commit.sha, "subject": commit.subject})
    title = f"{commit.sha[:10]} {commit.subject}"
    if args.markdown:
        return inert(f"## {prove_reports.cell(title)}\n\n{prove_reports.markdown(result)}\n")
    report = inert(f"{title}\n{textwrap.indent(result.text, '  ')}\n")
    return lines.wrapped(report, printing.columns_of(sys.stdout))
