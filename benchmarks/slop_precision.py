"""Measures Aidos's precision on the READMEs and docstrings of ten installed packages.

Run it with `python benchmarks/slop_precision.py`. `--show` prints each removal for labelling.
"""

import argparse
import ast
import hashlib
import importlib.metadata
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from kourai_tui.agents.slop.screen import find
from kourai_tui.agents.validator_input.document import edited
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.state import textfile

LABELS = tomllib.loads(Path(__file__).with_name("slop_labels.toml").read_text())


def sources(package: str, path: list[str]) -> Iterator[Source]:
    found = importlib.metadata.distributions(name=package, **({"path": path} if path else {}))
    if not (distribution := next(iter(found), None)):
        raise SystemExit(f"{package} is not installed. See the top of slop_labels.toml.")
    kind = "rst" if "rst" in distribution.metadata.get("Description-Content-Type", "rst") else "md"
    yield Source(distribution.metadata.get("Description", ""), f"README.{kind}")
    for file in distribution.files or ():
        if file.suffix == ".py":
            yield Source(textfile.read_text(Path(file.locate())), str(file))


def removals(source: Source) -> Iterator[tuple[str, str]]:
    """The words around each removal, before and after. Comments count too."""
    for finding in find(source):
        if finding.edits:
            start = max(0, finding.offset - 70)
            end = finding.offset + 90
            after = edited(source.text, finding.edits)
            if source.syntax == "python":
                ast.parse(after)
            shrunk = len(source.text) - len(after)
            yield (
                " ".join(source.text[start:end].split()),
                " ".join(after[start : end - shrunk].split()),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--path", action="append", default=[], help="where the packages are")
    parser.add_argument("--set", choices=list(LABELS["sets"]), default="held_out")
    args = parser.parse_args()
    labels = LABELS["sets"][args.set]
    tally = Counter[str]()
    size = 0
    for package in labels["packages"]:
        seen = set()
        for source in sources(package.partition("==")[0], args.path):
            size += len(source.text)
            for before, after in removals(source):
                digest = hashlib.sha256(f"{before}\n{after}".encode()).hexdigest()[:8]
                if digest not in seen:  # a docstring that is pasted many times counts once
                    seen.add(digest)
                    label = next(
                        (k for k in ("right", "wrong") if digest in labels[k]), "unlabelled"
                    )
                    tally[label] += 1
                    if args.show:
                        print(f"{digest} {label} {package}\n  - {before}\n  + {after}")
    judged = tally["right"] + tally["wrong"]
    print(f"{size / 1e6:.1f} MB, {tally.total()} removals: {dict(tally)}")
    print(f"precision {tally['right'] / judged:.1%}" if judged else "nothing is labelled")


if __name__ == "__main__":
    main()
