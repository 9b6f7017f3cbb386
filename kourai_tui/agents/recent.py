"""What has changed in the project lately, for the agents who cannot run git."""

import re

from kourai_tui.agents.bench import Bench
from kourai_tui.core.plaintext import clip
from kourai_tui.forge import diff, history
from kourai_tui.forge.forge import Forge

_ASKED_FOR = re.compile(r"(?i)\b(change[ds]?|diff|(un)?(commit(s|ted)?|staged)|patch|review)\b")


def overview(forge: Forge) -> str:
    root = forge.checkout.path
    status = "\n".join(f"{code} {path}" for path, code in history.status(root).items())
    commits = "\n".join(row[:100] for row in history.recent_commits(root))
    return f"# git status\n{clip(status, 1000) or 'clean'}\n\n# Last commits\n{commits or 'none'}"


def changes(question: str, bench: Bench, limit: int) -> str:
    """Both diffs in about `limit` characters, if the question speaks of changes."""
    if not _ASKED_FOR.search(question):
        return ""
    forge, readable = bench.forge, bench.readable()
    diffs = forge.diff(forge.ledger.base, forge.ledger.tip) if forge.waiting else ()
    waiting = [file for file in diffs if readable(file.path)]
    patches = {
        "The user's uncommitted changes": history.uncommitted(forge.checkout.path, readable).patch,
        "Kourai's change, which waits to be accepted": diff.unified(waiting),
    }
    shown = {title: patch for title, patch in patches.items() if patch.strip()}
    parts = [
        f"# {t}\n```diff\n{clip(patch, limit // len(shown))}\n```" for t, patch in shown.items()
    ]
    return "\n\n".join([overview(forge), *parts])
