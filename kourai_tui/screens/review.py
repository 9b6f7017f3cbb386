"""The review: the proof, the diff and the commit messages, and the user's decision on them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from textual import events as ui
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen

from kourai_tui.core.plaintext import count
from kourai_tui.events import CommitMessage, Result
from kourai_tui.forge.forge import Selection
from kourai_tui.screens.dialogs import InputDialog, Picker, ScrollDialog, scroll, second_thought
from kourai_tui.screens.manual import key_rows
from kourai_tui.widgets import clipboard, entries
from kourai_tui.widgets.diffs import DiffFileEntry, DiffLineEntry, HunkEntry
from kourai_tui.widgets.keys import Keymap
from kourai_tui.widgets.pager import Drawn, Pager, PagerEntry
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.review_draft import ReviewDraft
from kourai_tui.widgets.rows import BLANK, Row, box, hints, indent, line, wrap

_MEASURED = "Proven means measured, not understood: only you can tell if this is what you meant."
_FILES_NEED_COLUMNS = 100


@dataclass(frozen=True)
class ReviewDecision:
    """`selection` is None for the whole change; `order` holds the comments to send back."""

    action: Literal["accept", "discard", "send_back"]
    selection: Selection | None = None
    order: str = ""


def doubt_about(result: Result) -> Picker[bool] | None:
    """The question to ask before this result is accepted, if it deserves one."""
    if result.verdict == "failed":
        return second_thought("Accept a failed result?", (result.text, "bad"), "accept it")
    if result.proof and (found := result.proof.tampering):
        note = "\n".join(["Tests or checks were changed:", *(text[:150] for text in found[:3])])
        return second_thought("Accept these changes to the tests?", (note, "warn"), "accept them")
    return None


def doubt_about_discarding(result: Result) -> Picker[bool]:
    note = f"The change to {count(len(result.files), 'file')} will be lost. Your own files stay."
    return second_thought("Discard the result?", note, "discard it")


class Review(Screen[ReviewDecision | None], inherit_bindings=False):
    """With `decides` off, it only shows: the work is under way, or was applied in place."""

    CSS_PATH = "review.tcss"

    def __init__(self, draft: ReviewDraft, keys: Keymap, decides: bool) -> None:
        super().__init__()
        self.draft, self.keys, self.decides, self.result = draft, keys, decides, draft.result
        self.commits = self.result.commits if self.result else ()
        messages = [Drawn(functools.partial(self._commit, message)) for message in self.commits]
        self.document = Pager([Drawn(self._proof), *draft.parts, *messages], id="document")
        self.document.cursor = next(
            (
                n
                for n, e in enumerate(draft.parts, 1)
                if isinstance(e, DiffLineEntry) and e.line.sign != " "
            ),
            1,
        )
        listed = (Drawn(functools.partial(self._listed, file)) for file in draft.files)
        self.files = Pager(listed, id="files")
        self.files.cursor = 0
        self.footer = Panel(self._actions, id="actions")
        self._message = ""
        self._copied = -1

    def compose(self) -> ComposeResult:
        yield Panel(self._title, id="title")
        yield Horizontal(self.files, self.document, id="panes")
        yield self.footer

    def on_resize(self, event: ui.Resize) -> None:
        self.files.display = event.size.width >= _FILES_NEED_COLUMNS

    def on_key(self, event: ui.Key) -> None:
        event.stop()
        if not self.is_active:
            return
        self._message = ""
        action = self.keys.action("review", event.key)
        deciding = ("accept", "discard", "tick", "tick_file", "comment", "send_back")
        if action and (self.decides or action not in deciding):
            getattr(self, f"do_{action}")()
        elif event.key in ("question_mark", "f1"):
            keys = Drawn(lambda width: key_rows(self.keys, "review", width))
            self.app.push_screen(ScrollDialog("Keys in the review", [keys]))
        elif event.key == "ctrl+c":
            self.do_keep()
        elif self.keys.action("main", event.key) == "quit":
            self.app.exit()
        elif scroll(self.document, event.key) and self._index not in self.document.in_view():
            self.document.cursor = self.document.in_view()[0]
            self._follow()
        self.footer.redraw()

    def on_pager_clicked(self, event: Pager.Clicked) -> None:
        if event.pager is self.files:
            self._go(self.document.entries.index(self.draft.files[event.index]), to_top=True)
        else:
            self._go(event.index)

    def on_pager_copied(self) -> None:
        self._message = "Copied the selection."
        self.footer.redraw()

    def do_keep(self) -> None:
        self.dismiss(None)

    def do_accept(self) -> None:
        decision, unsent = ReviewDecision("accept", self.draft.selection), len(self.draft.comments)
        doubt = doubt_about(self.result) if self.result else None
        if unsent and not doubt:
            note = f"{count(unsent, 'comment')} will not be sent."
            doubt = second_thought("Accept without sending your comments?", note, "accept")
        if decision.selection == {}:
            self._message = "Nothing is ticked. Tick a hunk, or discard."
        else:
            self._decide(decision, doubt)

    def do_discard(self) -> None:
        if self.result:
            self._decide(ReviewDecision("discard"), doubt_about_discarding(self.result))

    def do_send_back(self) -> None:
        if order := self.draft.as_order():
            self.dismiss(ReviewDecision("send_back", order=order))
        else:
            self._message = f"Comment on a line first, with {self.keys.shown('comment')}."

    def do_tick(self) -> None:
        entry = self._entry
        head = entry.head if isinstance(entry, DiffLineEntry) else entry
        if isinstance(head, HunkEntry):
            self._tick(head.file, head.file.ticked ^ {head.number})
        else:
            self.do_tick_file()

    def do_tick_file(self) -> None:
        if file := self._file:
            self._tick(file, set() if file.ticked else set(file.every))

    def do_comment(self) -> None:
        if not isinstance(change := self._entry, DiffLineEntry):
            self._message = "Move to a line of the diff to comment on it."
            return

        def keep(text: str | None) -> None:
            if text is not None:
                change.comment = self.draft.comments[change] = text
                if not text:
                    del self.draft.comments[change]
                change.changed()
                self._go(self._index)
                self.footer.redraw()

        quoted = (change.line.text.strip()[:200], "muted")
        self.app.push_screen(
            InputDialog(f"Comment on {change.place}", quoted, change.comment), keep
        )

    def do_copy_commit(self) -> None:
        """The message under the cursor, or else each in turn."""
        if not self.commits:
            self._message = "There is no commit message. The order `commit prep` drafts one."
            return
        pointed = self._index - 1 - len(self.draft.parts)
        self._copied = pointed if pointed >= 0 else (self._copied + 1) % len(self.commits)
        text = self.commits[self._copied].text
        clipboard.copy(self.app, text)
        which = f" {self._copied + 1} of {len(self.commits)}" * (len(self.commits) > 1)
        self._message = f"Copied{which}: {text.splitlines()[0]}"

    def do_next_line(self) -> None:
        self._step(1)

    def do_previous_line(self) -> None:
        self._step(-1)

    def do_next_hunk(self) -> None:
        self._seek(1, _starts_hunk)

    def do_previous_hunk(self) -> None:
        self._seek(-1, _starts_hunk)

    def do_next_file(self) -> None:
        self._seek(1, lambda entry: isinstance(entry, DiffFileEntry | Drawn))

    def do_previous_file(self) -> None:
        self._seek(-1, lambda entry: isinstance(entry, DiffFileEntry | Drawn))

    def do_next_finding(self) -> None:
        if not self._seek(1, _is_marked):
            self._message = "The proof marked no line."

    @property
    def _index(self) -> int:
        return self.document.cursor or 0

    @property
    def _entry(self) -> PagerEntry:
        return self.document.entries[self._index]

    @property
    def _file(self) -> DiffFileEntry | None:
        entry = self._entry
        return entry.file if isinstance(entry, DiffFileEntry | HunkEntry | DiffLineEntry) else None

    def _decide(self, decision: ReviewDecision, doubt: Picker[bool] | None) -> None:
        def answered(sure: bool | None) -> None:
            if sure:
                self.dismiss(decision)

        if doubt:
            self.app.push_screen(doubt, answered)
        else:
            answered(True)

    def _tick(self, file: DiffFileEntry, ticked: set[int]) -> None:
        file.ticked = ticked
        for entry in (
            *(part for part in self.draft.parts if part.file is file),
            *self.files.entries,
        ):
            entry.changed()
        self._go(self._index)

    def _step(self, step: int) -> None:
        """The proof and a commit message may be taller than the screen, so those scroll."""
        index, shown = self._index + step, self.document.in_view()
        below = step > 0 and index > shown[-1] + (self._index > 0 and self._index in shown)
        if 0 < index < len(self.document.entries) and not below:
            self._go(index)
        else:
            self.document.move(step)

    def _seek(self, step: int, wanted: Callable[[PagerEntry], bool]) -> bool:
        every, shown = self.document.entries, self.document.in_view()
        start = self._index if self._index in shown else shown[0]
        around = ((start + step * n) % len(every) for n in range(1, len(every) + 1))
        found = next((index for index in around if wanted(every[index])), None)
        if found is not None:
            self._go(found, to_top=isinstance(every[found], DiffFileEntry | Drawn))
        return found is not None

    def _go(self, index: int, to_top: bool = False) -> None:
        self.document.point_at(index, 4)
        if to_top:
            self.document.go_to(index)
        self._follow()

    def _follow(self) -> None:
        if file := self._file:
            self.files.point_at(self.draft.files.index(file))

    def _title(self, width: int) -> list[Row]:
        diffs = self.draft.diffs
        size = entries.size(len(diffs), sum(d.added for d in diffs), sum(d.removed for d in diffs))
        label, colour = (
            entries.VERDICTS[self.result.verdict] if self.result else ("SO FAR", "muted")
        )
        tampered = bool(self.result and self.result.proof and self.result.proof.tampering)
        badges = line((f" {label} ", f"bold reverse {colour}"), " ")
        badges += line((" ! TESTS CHANGED " * tampered, "bold reverse bad"))
        return [Row(line(("Review  ", "bold gold"), badges), edge=size)]

    def _proof(self, width: int) -> list[Row]:
        if not self.result:
            return [BLANK, *wrap(("The work so far. Nothing has measured it yet.", "muted"), width)]
        rows = entries.proof_rows(self.result, width - 1, details=8)
        if self.result.verdict == "proven":
            rows += [BLANK, *wrap((_MEASURED, "italic muted"), width - 1)]
        return [BLANK, *indent(rows, " ")]

    def _commit(self, message: CommitMessage, width: int) -> list[Row]:
        head, _, rest = message.text.partition("\n")
        rows = wrap(line((head, "bold"), f"\n{rest}".rstrip()), width - 4)
        foot = line((self.keys.shown("copy_commit"), "gold"), (" copies it", "muted"))
        return [BLANK, *box(("Commit message", "bold mneme"), rows, width, "rule", foot)]

    def _listed(self, file: DiffFileEntry, width: int) -> list[Row]:
        edge = line((" ▲" * bool(file.marks), "warn"), file.size)
        path, room = file.diff.path, width - 4 - edge.cell_len
        folder, slash, name = (path if len(path) <= room else f"…{path[1 - room :]}").rpartition(
            "/"
        )
        return [Row(line((folder + slash, "muted"), name), file.box, edge)]

    def _actions(self, width: int) -> list[Row]:
        key, draft = self.keys.shown, self.draft
        partial = draft.selection is not None
        keys = [(key("keep"), "back"), (key("next_file"), "next file"), ("?", "keys")]
        if self.decides:
            keys = [(key("accept"), "accept ticked" if partial else "accept")]
            keys += [(key("send_back"), "send back")] * (partial or bool(draft.comments))
            keys += [
                (key("comment"), "comment"),
                (key("tick"), "tick"),
                (key("discard"), "discard"),
            ]
            keys += [(key("copy_commit"), "copy commit")] * bool(self.commits)
            keys += [(key("next_file"), "next file"), (key("keep"), "keep working"), ("?", "keys")]
        caveat = "The proof covered the whole change, not the ticked part alone." * partial
        note = (self._message, "gold") if self._message else (caveat, "warn")
        return [*(wrap(note, width) if note[0] else ()), *hints(keys, width)]


def _starts_hunk(entry: PagerEntry) -> bool:
    """A hunk's first changed line."""
    if not isinstance(entry, DiffLineEntry) or entry.line.sign == " ":
        return False
    lines = entry.head.hunk.lines
    return all(lines[index].sign == " " for index in range(entry.index))


def _is_marked(entry: PagerEntry) -> bool:
    return bool(
        entry.marks
        if isinstance(entry, DiffLineEntry)
        else isinstance(entry, DiffFileEntry) and entry.unplaced
    )
