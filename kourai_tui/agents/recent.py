"""What has changed in the project lately, for the agents who cannot run git."""

from pathlib import Path

from kourai_tui.agents.context import OrderContext
from kourai_tui.core.plaintext import clip, paragraphs
from kourai_tui.forge import diff, history


def overview(root: Path) -> str:
    """The repository's status and its last commits. It blocks."""
    status = "\n".join(f"{code} {path}" for path, code in history.status(root).items())
    commits = "\n".join(row[:100] for row in history.recent_commits(root))
    return f"# git status\n{clip(status, 1000) or 'clean'}\n\n# Last commits\n{commits or 'none'}"


def changes(context: OrderContext, limit: int) -> str:
    """The overview, and in about `limit` characters the user's and Kourai's diffs. It blocks."""
    root = context.project.root
    readable = context.readable()
    waiting = context.forge.waiting_changes() if context.forge.waiting else ()
    patches = {
        "The user's uncommitted changes": history.uncommitted(root, readable).patch,
        "Kourai's change, which waits to be accepted": diff.unified(
            [file for file in waiting if readable(file.path)]
        ),
    }
    shown = {title: patch for title, patch in patches.items() if patch.strip()}
    sections = [
        f"# {title}\n```diff\n{clip(patch, limit // len(shown))}\n```"
        for title, patch in shown.items()
    ]
    return paragraphs(overview(root), *sections)
