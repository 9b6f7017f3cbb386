"""`kourai slop`: Aidos as a linter. It calls no model."""

import argparse
import json
import os
import sys
from pathlib import Path

from kourai_tui.agents.slop.screen import SlopFinding, SlopReport, find, fix_document
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.commands import flags, inputs
from kourai_tui.state import config, files


def arguments(parser: argparse.ArgumentParser) -> None:
    inputs.arguments(parser)
    parser.add_argument("--fix", action="store_true", help="remove the marketing words")


def run(args: argparse.Namespace) -> int:
    """With `--fix` the report holds what is left, and standard input is printed back, fixed."""
    settings = config.load(flags.here()).settings.slop
    texts, findings = inputs.Inputs(args.files, args.stdin_name), list[SlopFinding]()
    piped: dict[str, str] = {}
    for name, path, document in texts:
        if args.fix:
            fixed = fix_document(document, name, settings)
            if not path:
                piped, document = {"text": fixed.raw}, fixed
                sys.stdout.buffer.write(b"" if args.json else fixed.encode())
            elif fixed != document and _save(path, fixed.encode(), texts):
                document = fixed
                inputs.say(f"Fixed {name}.", error=True)
        findings += find(Source(document.text, name), settings)
    report = SlopReport(tuple(findings))
    if args.json:
        print(json.dumps(report.to_json() | piped))
    elif findings:
        inputs.say("\n".join(map(str, findings)), error=bool(piped))
        inputs.say(f"{report.summary}.", error=True)
    return texts.exit_code(bool(findings))


def _save(path: Path, data: bytes, texts: inputs.Inputs) -> bool:
    try:
        real = path.resolve()
        if not (real.is_file() and os.access(real, os.W_OK)):
            texts.fail(f"{path} is not a file that you can write to, so it was not fixed.")
            return False
        files.write_atomic(real, data, real.stat().st_mode & 0o7777)
    except OSError as error:
        texts.fail(f"Could not write {path}: {error.strerror}. It is as it was.")
        return False
    return True
