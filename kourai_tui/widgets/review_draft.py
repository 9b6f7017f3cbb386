"""What the user has ticked and said in a review, as a selection or as an order."""

from collections.abc import Sequence

from kourai_tui.events import Result
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.forge import Selection
from kourai_tui.widgets.diffs import DiffFileEntry, DiffLineEntry


class ReviewDraft:
    """The ticks and comments on one diff, which outlast a look back at the transcript."""

    def __init__(self, diffs: Sequence[FileDiff], result: Result | None) -> None:
        self.diffs, self.result = diffs, result
        marks = result.proof.marks if result and result.proof else ()
        self.files = [DiffFileEntry(diff, marks) for diff in diffs]
        self.parts = [entry for file in self.files for entry in file.entries()]
        self.comments: dict[DiffLineEntry, str] = {}

    @property
    def selection(self) -> Selection | None:
        if all(file.ticked == file.every for file in self.files):
            return None
        ticked = (file for file in self.files if file.ticked)
        return {f.diff.path: None if f.ticked == f.every else sorted(f.ticked) for f in ticked}

    def as_order(self) -> str:
        notes = [
            f"- {c.place} `{c.line.text.strip()[:200]}`: {t}" for c, t in self.comments.items()
        ]
        for file in self.files:
            if not file.ticked:
                notes.append(f"- {file.diff.path}: take back the whole change to this file.")
            else:
                left = (
                    file.diff.hunks[number].header for number in sorted(file.every - file.ticked)
                )
                notes += [f"- {file.diff.path} {header}: take back this hunk." for header in left]
        return "\n".join(["Revise the change as my review says:", *notes]) if notes else ""
