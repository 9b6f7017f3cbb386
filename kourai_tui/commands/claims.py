"""`kourai claims`: Aletheia as a linter. It calls no model and runs none of the project's code."""

import argparse
import json

from kourai_tui.agents.claims.check import check_all
from kourai_tui.agents.claims.project import ProjectFiles
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.commands import flags, inputs
from kourai_tui.state import config, paths


def arguments(parser: argparse.ArgumentParser) -> None:
    inputs.arguments(parser)
    add = parser.add_argument
    add("--lookup", action="store_true", help="look citations up in Crossref, arXiv and OpenAlex")
    add("--all", action="store_true", help="print the confirmed claims too")


def run(args: argparse.Namespace) -> int:
    start = flags.here()
    settings, texts = config.load(start).settings, inputs.Inputs(args.files, args.stdin_name)
    project = ProjectFiles(paths.project_root(start), start, settings.python)
    report = check_all((Source(text.text, name) for name, _, text in texts), project, None)
    if (args.lookup or settings.citations.lookup) and any(c.citation for c in report.claims):
        import asyncio

        from kourai_tui.agents.claims.lookup import look_up
        from kourai_tui.agents.claims.services import Services

        report = asyncio.run(look_up(report, Services(settings.citations)))
    if args.json:
        print(json.dumps(report.to_json()))
    elif shown := [claim for claim in report.claims if args.all or claim.status != "confirmed"]:
        inputs.say("\n".join(map(str, shown)))
        inputs.say(f"{report.summary}.", error=True)
    return texts.exit_code(not report.verified)
