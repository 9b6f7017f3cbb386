"""`kourai slop`: Aidos as a linter. It calls no model."""

import argparse
import json
import os
import sys
from pathlib import Path

from kourai_tui.agents.slop.screen import SlopFinding, SlopReport, find, fix_document
from kourai_tui.agents.validator_input.document import Document
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.commands import flags, inputs
from kourai_tui.state import config, files


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    inputs.arguments(parser)
    parser.add_argument("--fix", action="store_true", help="remove the marketing words")


def run(args: argparse.Namespace) -> int:
    """Screen the texts and print the report.

    With `--fix` the report holds what is left, and standard input is printed back, fixed.
    """
    settings = config.load(flags.here()).settings.slop
    texts = inputs.Inputs(args.files, args.stdin_name)
    findings: list[SlopFinding] = []
    fixed_stdin: Document | None = None
    for text in texts:
        document = text.document
        if args.fix:
            fixed = fix_document(document, text.name, settings)
            if text.path is None:
                document = fixed_stdin = fixed
                if not args.json:
                    sys.stdout.buffer.write(fixed.encode())
            elif fixed != document and _save(text.path, fixed.encode(), texts):
                document = fixed
                inputs.say(f"Fixed {text.name}.", error=True)
        findings += find(Source(document.text, text.name), settings)
    _print_report(SlopReport(tuple(findings)), fixed_stdin, as_json=args.json)
    return texts.exit_code(has_findings=bool(findings))


def _print_report(report: SlopReport, fixed_stdin: Document | None, as_json: bool) -> None:
    if as_json:
        data = report.to_json()
        if fixed_stdin:
            data["text"] = fixed_stdin.raw
        print(json.dumps(data))
    elif report.findings:
        # Where standard output carries the fixed text, the findings must stay out of it.
        inputs.say("\n".join(map(str, report.findings)), error=fixed_stdin is not None)
        inputs.say(f"{report.summary}.", error=True)


def _save(path: Path, data: bytes, texts: inputs.Inputs) -> bool:
    """Write a fixed file back and return True, or report why not and return False."""
    try:
        real = path.resolve()
        if not (real.is_file() and os.access(real, os.W_OK)):
            texts.fail(f"{path} is not a file that you can write to, so it was not fixed.")
            return False
        files.rewrite(real, data)
    except OSError as error:
        texts.fail(f"Could not write {path}: {error.strerror}. It is as it was.")
        return False
    return True
