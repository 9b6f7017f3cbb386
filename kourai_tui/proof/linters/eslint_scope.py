"""Keeps ESLint to the files that a change touched, whatever script starts it."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.folder import remove
from kourai_tui.proof.languages import roles
from kourai_tui.proof.trial import Trial

_PRELOAD = Path(__file__).with_name("changed_files_only.cjs")
_MOST_FILES = 200
_COUNTS_WARNINGS = re.compile(rb"--max-warnings[= ][1-9]")


def confined(command: str, trial: Trial, diffs: Sequence[FileDiff]) -> str:
    """The lint command for this change. It is left as it is where any file may be affected."""
    if len(diffs) > _MOST_FILES or not all(map(_concerns_only_itself, diffs)):
        return command
    manifest = trial.package.folder / "package.json"
    if manifest.is_file() and _COUNTS_WARNINGS.search(manifest.read_bytes()):
        return command
    preload = trial.copy.scratch / _PRELOAD.name
    preload.parent.mkdir(parents=True, exist_ok=True)
    remove(preload)  # the tests may have left a link or a folder here
    preload.write_bytes(_PRELOAD.read_bytes())
    root = trial.project.root
    folder = trial.package.folder
    wishes = {
        "folder": str(trial.copy.folder.path / folder.relative_to(root)),
        "changed": [os.path.relpath(root / diff.path, folder) for diff in diffs],
    }
    option = shlex.quote(f' --require "{preload}"')
    changed = shlex.quote(json.dumps(wishes))
    return f'KOURAI_CHANGED={changed} NODE_OPTIONS="$NODE_OPTIONS"{option} {command}'


def _concerns_only_itself(diff: FileDiff) -> bool:
    """False for settings, and for a file that went, since others may import it."""
    if not diff.change.new:
        return False
    is_program = bool(roles.language(diff.path)) and not roles.is_tooling(diff.path)
    return is_program or roles.role(diff.path) != "source"
