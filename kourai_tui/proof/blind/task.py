"""Gathers all that the writer of blind tests may see, and finds a place for her file."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from kourai_tui.core.plaintext import clip, fence_for, paragraphs
from kourai_tui.proof.blind.outline import Detail, outline
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.known import language_of
from kourai_tui.proof.languages.language import Language, text
from kourai_tui.proof.languages.source import ParsedFile
from kourai_tui.proof.measurements import Measurements
from kourai_tui.proof.runners.runs import WHOLE_SUITE
from kourai_tui.proof.shape import module_name, source_of
from kourai_tui.proof.suite import Suite
from kourai_tui.proof.verdict import Check

_MOST_FILES_READ = 8
_IMPORT_CHARACTERS = 600
_MANIFEST_CHARACTERS = 1200
_LEAST_OUTLINE_CHARACTERS = 6000


@dataclass(frozen=True)
class BlindTask:
    """A test file to be written, with what may be known for it.

    Attributes:
        suite: What runs the file.
        path: Where it goes, from the top of the project.
        neighbour: A test file in that folder, if there is one.
        interface: The outlines of the files that changed, each under its path.
        sample: How an old test file there begins, or else the package's manifest.
    """

    suite: Suite
    language: Language
    path: str
    neighbour: str
    interface: str
    sample: str


@dataclass(frozen=True)
class Untestable:
    """Why no blind test is worth asking for."""

    why: str


def find_task(
    measurements: Measurements, check: Check, may_read: Callable[[str], bool], room: int
) -> BlindTask | Untestable:
    """The task for the suite that answers for most of the change. It blocks.

    Args:
        may_read: Whether a model may read the file at a path.
        room: How many characters the outlines may take beyond what changed. The sample gets half.
    """
    shares = measurements.shares_of(check)
    suite, own = max(shares, key=lambda share: len(share[0].parts_of(share[1])))
    if own.evidence and WHOLE_SUITE in own.evidence.after.outcomes:
        return Untestable("the test command does not report each test")
    sources = Counter(part.source for part in suite.parts_of(own) if may_read(part.path))
    changed = [source for source, _ in sources.most_common()]
    changed = [source for source in changed if source.language == changed[0].language]
    if not changed:
        return Untestable("no code changed that could be outlined for their writer")
    surroundings = _Surroundings(suite, check, changed, may_read)
    interface = surroundings.interface(room)
    if not interface:
        return Untestable("the changed files have no public name")
    path = surroundings.free_path()
    neighbours = surroundings.test_files_beside(path)
    sample = surroundings.sample(neighbours, room // 2)
    neighbour = neighbours[0] if neighbours else ""
    return BlindTask(suite, changed[0].language, path, neighbour, interface, sample)


class _Surroundings:
    """The files around a change. `changed` holds its sources, the most changed first."""

    def __init__(
        self, suite: Suite, check: Check, changed: list[ParsedFile], may_read: Callable[[str], bool]
    ) -> None:
        project = suite.trial.project
        self._root = project.root
        self._store = project.store
        self._check = check
        self._changed = changed
        self._may_read = may_read
        self._language = changed[0].language
        self._paths = frozenset(self._store.paths(check.tip))
        self._package = PurePosixPath(suite.trial.package.folder.relative_to(project.root))
        if suite.trial.package.is_workspace:
            manifest = self._language.manifest_above(changed[0].path, self._new)
            self._package = manifest.parent if manifest else self._package
        self._test_files = self._nearest_test_files()

    def interface(self, room: int) -> str:
        """The outlines, in as much detail as fits."""
        sources = {source.path: source for source in self._changed}
        front = str(self._package / self._language.front_file)
        is_readable = front in self._paths and self._may_read(front)
        if is_readable and (source := source_of(front, self._new(front))):
            sources.setdefault(front, source)
        found = ""
        for detail in reversed(Detail):
            shorter = paragraphs(*(self._outline(each, detail) for each in sources.values()))
            found = shorter or found  # where only private code changed, its callers are shown
            if len(found) <= room:
                break
        return clip(found, max(room, _LEAST_OUTLINE_CHARACTERS))

    def free_path(self) -> str:
        """Where the language keeps tests for the most changed file, under a name that is free."""
        module = PurePosixPath(self._changed[0].path)
        nearest = PurePosixPath(self._test_files[0]) if self._test_files else None
        stem = module_name(str(module))
        stems = itertools.chain([stem], (f"{stem}{number}" for number in itertools.count(2)))
        place = self._language.new_test_file
        paths = (str(place(each, module.parent, self._package, nearest)) for each in stems)
        in_no_tree = (path for path in paths if path not in self._paths)
        return next(path for path in in_no_tree if not os.path.lexists(self._root / path))

    def test_files_beside(self, path: str) -> list[str]:
        """The test files in the same folder, the most relevant first."""
        return [each for each in self._test_files if os.path.dirname(each) == os.path.dirname(path)]

    def sample(self, neighbours: Sequence[str], room: int) -> str:
        """The start of the first neighbour that the old code has, or else the manifest."""
        for path in filter(self._may_read, neighbours):
            old = source_of(path, self._store.show(self._check.base, path))
            if old and old.tests:
                return _fenced(path, _start_of(old, room))
        path = str(self._package / self._language.manifests[0])
        if not (self._language.tests_need_the_manifest and self._may_read(path)):
            return ""
        manifest = self._store.show(self._check.base, path) or self._new(path)
        return _fenced(path, manifest.decode(errors="replace")[:_MANIFEST_CHARACTERS])

    def _outline(self, source: ParsedFile, detail: Detail) -> str:
        diff = next((each for each in self._check.shape.diffs if each.path == source.path), None)
        old = diff.old if diff else source.data
        touched = diff.touched if diff else ()
        return _fenced(source.path, outline(source, old, touched, detail))

    def _nearest_test_files(self) -> list[str]:
        """A few files with tests: those that the change edits, then its namesakes, then the top."""
        module = self._changed[0].path
        stem = module_name(module)

        def distance(path: str) -> tuple[bool, bool, int, int, str]:
            is_edited = self._check.shape.changes_test_file(path)
            shared = len(PurePosixPath(os.path.commonpath([path, module])).parts)
            return not is_edited, stem not in os.path.basename(path), -shared, path.count("/"), path

        paths = [path for path in self._paths if language_of(path) == self._language]
        paths = [path for path in paths if roles.role(path) == "test"]
        paths = [path for path in paths if PurePosixPath(path).is_relative_to(self._package)]
        sources = (source_of(path, self._new(path)) for path in sorted(paths, key=distance))
        with_tests = (source.path for source in sources if source and source.tests)
        return list(itertools.islice(with_tests, _MOST_FILES_READ))

    def _new(self, path: str) -> bytes:
        return self._store.show(self._check.tip, path)


def _start_of(source: ParsedFile, room: int) -> str:
    """A test file up to the last test that fits, or else its imports."""
    if len(source.data) <= room:
        return source.data.decode(errors="replace")
    if ends := [each.node.end_byte for each in source.tests if each.node.end_byte <= room]:
        return source.data[: max(ends)].decode(errors="replace") + "\n..."
    imports = filter(source.language.is_import, source.outside_functions)
    return "\n".join(text(each.node) for each in imports)[:_IMPORT_CHARACTERS]


def _fenced(path: str, content: str) -> str:
    fence = fence_for(content)
    return f"{path}\n{fence}\n{content.strip()}\n{fence}" if content.strip() else ""
