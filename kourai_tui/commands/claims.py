"""`kourai claims`: Aletheia as a linter. It calls no model and runs none of the project's code."""

import argparse
import json

from kourai_tui.agents.claims.check import check_all
from kourai_tui.agents.claims.project import ProjectFiles
from kourai_tui.agents.claims.report import ClaimReport
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.commands import flags, inputs
from kourai_tui.state import config, paths
from kourai_tui.state.settings import Citations


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    inputs.arguments(parser)
    add = parser.add_argument
    add("--lookup", action="store_true", help="look citations up in Crossref, arXiv and OpenAlex")
    add("--all", action="store_true", help="print the confirmed claims too")


def run(args: argparse.Namespace) -> int:
    """Check the texts against the project in the current folder, and print the report."""
    start = flags.here()
    settings = config.load(start).settings
    texts = inputs.Inputs(args.files, args.stdin_name)
    project = ProjectFiles(paths.project_root(start), start, settings.python)
    sources = (Source(text.document.text, text.name) for text in texts)
    report = check_all(sources, project, proof=None)
    may_look_up = args.lookup or settings.citations.lookup
    if may_look_up and any(claim.citation for claim in report.claims):
        report = _look_up(report, settings.citations)
    shown = [claim for claim in report.claims if args.all or claim.status != "confirmed"]
    if args.json:
        print(json.dumps(report.to_json()))
    elif shown:
        inputs.say("\n".join(map(str, shown)))
        inputs.say(f"{report.summary}.", error=True)
    return texts.exit_code(has_findings=not report.verified)


def _look_up(report: ClaimReport, settings: Citations) -> ClaimReport:
    """Judge the report's citations. Its imports are slow, and most runs need none of them."""
    import asyncio

    from kourai_tui.agents.claims.lookup import look_up
    from kourai_tui.agents.claims.services import Services

    return asyncio.run(look_up(report, Services(settings)))
