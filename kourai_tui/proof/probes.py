"""Traces code that has no tracer, by writing a probe before each statement of interest."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from kourai_tui.proof.examples import javascript
from kourai_tui.proof.examples.calls import Target, lines_of
from kourai_tui.proof.examples.source import TargetFile
from kourai_tui.proof.languages.known import LANGUAGES
from kourai_tui.proof.languages.language import Splice, spliced
from kourai_tui.proof.languages.source import ParsedFile, Statement
from kourai_tui.proof.runners.runs import Plan

_HITS_FILE = "hits"
_CALLS_FILE = "calls.jsonl"


def probed(sources: Mapping[str, ParsedFile], statements: Sequence[Statement]) -> dict[str, bytes]:
    """The files with a probe at each statement, numbered as in `statements`."""
    splices: dict[str, list[Splice]] = defaultdict(list)
    for number, statement in enumerate(statements):
        edits = sources[statement.path].language.probe(statement, number)
        # Where two statements end together, the inner one's probe must be closed first.
        splices[statement.path] = [*edits[1:], *splices[statement.path], *edits[:1]]
    return {path: spliced(sources[path].data, edits) for path, edits in splices.items()}


def recording(
    files: Mapping[str, bytes], targets: Sequence[Target], reports: Path
) -> dict[str, bytes]:
    """The probed files, made to record the calls of the JavaScript targets too.

    That spares the examples a run of their own. It is empty unless the files hold every such
    target. Probes move no line, so the targets are still found.
    """
    own = [target for target in targets if target.path.endswith(javascript.SUFFIXES)]
    paths = {target.path for target in own}
    if not (paths and paths <= files.keys()):
        return {}
    found = dict(files)
    for path in paths:
        numbered = {number: each for number, each in enumerate(own) if each.path == path}
        source = TargetFile(path, files[path])
        found[path] = javascript.recording(source, numbered, reports / _CALLS_FILE)
    return found


def calls(reports: Path) -> tuple[bytes, ...]:
    """The distinct rows that the recorder wrote."""
    return tuple(dict.fromkeys(lines_of(reports / _CALLS_FILE)))


def variables(plan: Plan, reports: Path, env: Mapping[str, str]) -> dict[str, str]:
    """What a run of a probed tree needs on top of `env`."""
    if not plan.probed:
        return {}
    (reports / _HITS_FILE).touch()
    found = {"KOURAI_HITS": str(reports / _HITS_FILE)}
    for language in LANGUAGES:
        if language.name in plan.probed:
            found |= language.probe_variables(reports, env)
    return found


def hit(reports: Path) -> frozenset[int]:
    """The numbers of the probes that ran."""
    file = reports / _HITS_FILE
    words = file.read_bytes().split() if file.is_file() else ()
    return frozenset(int(word) for word in words if word.isdigit())
