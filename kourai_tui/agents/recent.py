"""What has changed in the project lately, for the agents who cannot run git."""

from collections.abc import Callable
from pathlib import Path

from kourai_tui.agents.context import OrderContext
from kourai_tui.agents.order import Comparison
from kourai_tui.core.plaintext import clip, fair_share, paragraphs
from kourai_tui.forge import branches, diff, history
from kourai_tui.forge.checkout import Checkout
from kourai_tui.forge.errors import ForgeError
from kourai_tui.state import keys

_BRANCHES_LISTED = 15


def overview(root: Path) -> str:
    """The repository's status and its last commits. It blocks."""
    status = "\n".join(f"{code} {path}" for path, code in history.status(root).items())
    commits = "\n".join(row[:100] for row in history.recent_commits(root))
    return f"# git status\n{clip(status, 1000) or 'clean'}\n\n# Last commits\n{commits or 'none'}"


def changes(context: OrderContext, limit: int, comparison: Comparison | None = None) -> str:
    """The overview, and in about `limit` characters the user's and Kourai's diffs. It blocks."""
    root = context.project.root
    checkout = context.project.checkout
    readable = context.readable()
    waiting = context.forge.waiting_changes() if context.forge.waiting else ()
    patches = {
        "The user's unfinished merge": keys.mask(branches.describe_conflicts(checkout, readable)),
        "The user's branches": _compared(checkout, comparison, readable) if comparison else "",
        "The user's uncommitted changes": history.uncommitted(root, readable).patch,
        "The part of them that is staged": history.staged(root, readable).patch,
        "Kourai's change, which waits to be accepted": diff.unified(
            [file for file in waiting if readable(file.path)]
        ),
    }
    shown = {title: patch for title, patch in patches.items() if patch.strip()}
    share = fair_share([len(patch) for patch in shown.values()], limit)
    sections = [f"# {title}\n```diff\n{clip(patch, share)}\n```" for title, patch in shown.items()]
    return paragraphs(overview(root), *sections)


def _compared(checkout: Checkout, comparison: Comparison, readable: Callable[[str], bool]) -> str:
    """The branch that the order names, or the current one, since it parted from the other."""
    position = checkout.position()
    if not position:
        return ""

    def first_revision(words: tuple[str, ...]) -> str:
        return next((word for word in words if branches.is_revision(checkout, word)), "")

    other = first_revision(comparison.others)
    branch = first_revision(comparison.branches)
    if not (other or branch or comparison.is_certain):
        return ""
    names = ", ".join(branches.latest(checkout, _BRANCHES_LISTED))
    opening = f"HEAD is {position.name}, whose files you can read. The latest branches: {names}."
    try:
        parted = branches.fork(checkout, other, branch or "HEAD")
        if parted.other == parted.branch:  # as in "why does merging main conflict?"
            parted = branches.fork(checkout, parted.other)
    except ForgeError as error:
        return paragraphs(opening, str(error))
    heading = f"{parted.branch} against {parted.other}, from their merge base:"
    return paragraphs(opening, heading, keys.mask(branches.describe(checkout, parted, readable)))
