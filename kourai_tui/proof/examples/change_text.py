"""What the text of a change says about which calls and which values are worth trying."""

from collections.abc import Sequence

from kourai_tui.forge.store import Store
from kourai_tui.proof.examples.calls import RecordedCall, Target
from kourai_tui.proof.examples.literals import gained, literals_of, normal, taken_out
from kourai_tui.proof.examples.source import Literal, TargetFile
from kourai_tui.proof.examples.suspicion import pieces_of
from kourai_tui.proof.languages.roles import role

_MOST_FILES = 40
_LARGEST_FILE = 300_000


class ChangeText:
    """The targets' files before and after, and what the other changed files gained. It blocks.

    Attributes:
        sources: The targets' files, by tree and path.
        literals: Those of each target.
    """

    def __init__(self, store: Store, base: str, tip: str, targets: Sequence[Target]) -> None:
        paths = sorted({target.path for target in targets})
        self.sources = {
            tree: {path: TargetFile(path, store.show(tree, path)) for path in paths}
            for tree in (base, tip)
        }
        suffixes = tuple("." + path.rpartition(".")[2] for path in paths)
        changes = [change for change in store.changes(base, tip) if change.path not in paths]
        changes = changes[:_MOST_FILES]
        blobs = store.read(entry for change in changes for entry in (change.old, change.new))
        elsewhere: list[Literal] = []
        versions = [(self.sources[base][path], self.sources[tip][path]) for path in paths]
        self._added_to_tests = ""
        for change in changes:
            old, new = (
                blobs.get(each.sha, b"") if each else b"" for each in (change.old, change.new)
            )
            if len(new) > _LARGEST_FILE:
                continue
            if role(change.path) == "test":
                added = set(new.splitlines()).difference(old.splitlines())
                self._added_to_tests += b"\n".join(added).decode(errors="replace")
            elif change.path.endswith(suffixes):
                before, after = (TargetFile(change.path, text) for text in (old, new))
                versions.append((before, after))
                more = gained(before.literals, after.literals)
                elsewhere += [each for each in more if each.is_top_level]
        given_up = [each for pair in versions for each in taken_out(*pair)]
        self.literals = {}
        for target in targets:
            before, after = (self.sources[tree][target.path] for tree in (base, tip))
            self.literals[target] = literals_of(target, before, after, elsewhere, given_up)

    def rank(self, call: RecordedCall) -> tuple[bool, bool, int, bool, int, str]:
        """Sorts first the calls whose values the change adds to the code or the tests."""
        values = {plain for plain in call.arguments.leaves() if len(str(plain)) > 1}
        added = self.literals[call.target].added
        is_in_code = not added.isdisjoint(map(normal, values))
        is_partly_in_code = bool(pieces_of(set(map(normal, values)), added))
        in_tests = [plain for plain in values if str(plain) in self._added_to_tests]
        text = str(call.arguments.items)
        longest = max((len(str(plain)) for plain in in_tests), default=0)
        return not is_in_code, not is_partly_in_code, -longest, not values, len(text), text
