"""What has been measured of a project's modules, for the Shield and the Hunt, as it is stored."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

from kourai_tui.events import rebuild
from kourai_tui.state import files, paths

VERSION = 1
Metal = Literal["clay", "bronze", "silver", "gold"]
WeaknessKind = Literal[
    "untested", "faults", "flaky", "findings", "tangle", "todo", "issue", "undocumented", "old_doc"
]
_Stored = TypeVar("_Stored", "Survey", "Dismissals")


@dataclass(frozen=True)
class Monster:
    """A planted fault. It keeps its `id` while its line and its function's name stay the same.

    Attributes:
        kind: One of `proof.faults.kinds.Mistake`.
        what: The mistake in words, such as "`a < b` becoming `a <= b`".
        before, after: Its line in the true code and in the faulty code, without indentation.
        first_line, last_line: Those of its function.
        start, end, replacement: The bytes of the file that it replaces, and with what.
        tests: A few of the tests that run its line, where the runner tells.
    """

    id: str
    path: str
    line: int
    function: str
    kind: str
    what: str
    before: str
    after: str
    first_line: int
    last_line: int
    start: int
    end: int
    replacement: str
    tests: tuple[str, ...] = ()

    def planted_in(self, data: bytes) -> bytes:
        """The file's content with this fault in it."""
        return data[: self.start] + self.replacement.encode() + data[self.end :]


@dataclass(frozen=True)
class Weakness:
    """Something in a project that a few minutes of work would mend.

    Attributes:
        subject: The function, test or words that it is about; empty for a whole file.
        detail: What was measured, in a few words.
        size: How bad it is, among those of its kind; 0 for one that is not fit to offer.
        file_key: A hash of what must change for it to count as mended, where something must.
        suppressions: For findings, how many comments in the module silence a checker.
    """

    kind: WeaknessKind
    path: str
    line: int
    subject: str
    detail: str = ""
    size: int = 1
    file_key: str = ""
    suppressions: int = 0

    @property
    def id(self) -> str:
        """The same from one measurement to the next."""
        return f"{self.kind}:{self.path}::{self.subject}"


@dataclass(frozen=True)
class ModuleRecord:
    """The measurements of one version of a source file.

    Attributes:
        blob: That version's id in git.
        code_key: A hash of its code, without comments and layout.
        statements, statements_run: How many its functions have, and how many the tests run.
        is_traced: Whether `statements_run` is known.
        test_files: Those that reach it, and in `tests_key` a hash of their content.
        findings: Those of the linter and the type checker.
        suppressions: How many of its comments silence one of those.
        is_hunted: Whether all its sampled faults have been tried.
        monsters: The faults that no test noticed.
        caught: The ids of those that a test did, and in `known_bugs` a few of them.
        catchers: For each of those, the test function that did.
        outcome_keys: For each fault that was tried, a hash of the tests that decided its outcome.
        unsampled: How many more faults fit into the statements that the tests run.
    """

    path: str
    blob: str
    code_key: str
    functions: tuple[str, ...]
    statements: int
    statements_run: int = 0
    is_traced: bool = False
    test_files: tuple[str, ...] = ()
    tests_key: str = ""
    findings: tuple[str, ...] = ()
    weaknesses: tuple[Weakness, ...] = ()
    is_hunted: bool = False
    monsters: tuple[Monster, ...] = ()
    caught: tuple[str, ...] = ()
    known_bugs: tuple[Monster, ...] = ()
    catchers: Mapping[str, str] = field(default_factory=dict)
    outcome_keys: Mapping[str, str] = field(default_factory=dict)
    unsampled: int = 0
    suppressions: int = 0


@dataclass(frozen=True)
class Gain:
    """An improvement that was measured. A project has each `id` at most once.

    Attributes:
        detail: The new metal, the monster's kind, or the kind of weakness that was mended.
        subject: The function or test that it concerns, if any.
        maiden: For a labour, who brought it.
    """

    id: str
    kind: Literal["reforged", "slain", "labour"]
    path: str
    detail: str
    subject: str = ""
    maiden: str = ""


@dataclass(frozen=True)
class History:
    """What outlasts a module's measurements.

    Attributes:
        changes: How many of the latest commits touched it.
        best: The best metal that it has had; empty before its first whole measurement.
        survivors: The ids of the faults that its tests have missed, and never caught.
        caught: The ids of those that they have caught at some time.
        extra_faults: How many were added to its sample when the monsters had run out.
    """

    path: str
    changes: int = 0
    best: str = ""
    survivors: tuple[str, ...] = ()
    caught: tuple[str, ...] = ()
    extra_faults: int = 0


@dataclass(frozen=True)
class Survey:
    """All that is known of one project.

    Attributes:
        tree: The files that were last measured to the end.
        tests_key: A hash of all the test files when the tests were last traced.
        problem: Why the tests could not be measured.
        loose: The weaknesses that belong to no module.
        labours: The weaknesses that are on offer.
        failing: The tests that fail on the true code, and so can catch no fault.
    """

    tree: str = ""
    tests_key: str = ""
    has_tests: bool = False
    problem: str = ""
    modules: tuple[ModuleRecord, ...] = ()
    histories: tuple[History, ...] = ()
    loose: tuple[Weakness, ...] = ()
    labours: tuple[Weakness, ...] = ()
    gains: tuple[Gain, ...] = ()
    failing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dismissals:
    """The player's own word, by id.

    Attributes:
        monsters: Faults that change nothing.
        labours: Those that were waved away.
        struck: Monsters whose tests are in the hunt's waiting result.
    """

    monsters: tuple[str, ...] = ()
    labours: tuple[str, ...] = ()
    struck: tuple[str, ...] = ()


class SurveyFiles:
    """One project's two files. Only the process that is measuring writes the survey."""

    def __init__(self, root: Path) -> None:
        self.folder = paths.project_dir(root) / "survey"
        self._survey = self.folder / "survey.json"
        self._dismissals = self.folder / "dismissals.json"
        self._last_read: tuple[object, Survey] | None = None

    def survey(self) -> Survey:
        """The stored survey; an empty one if there is none. A large one is slow to read again."""
        try:
            status = self._survey.stat()
        except OSError:
            return _read(self._survey, Survey)
        stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
        last = self._last_read  # another thread may replace it
        if not last or last[0] != stamp:
            last = self._last_read = (stamp, _read(self._survey, Survey))
        return last[1]

    def save(self, survey: Survey) -> None:
        """Store the survey."""
        self._last_read = None
        files.write_json(self._survey, VERSION, dataclasses.asdict(survey))

    def dismissals(self) -> Dismissals:
        """What the player has dismissed."""
        return _read(self._dismissals, Dismissals)

    def change_dismissals(self, change: Callable[[Dismissals], Dismissals]) -> None:
        """Store what `change` makes of the dismissals, with other processes kept out."""
        with files.locked(self._dismissals):
            changed = change(self.dismissals())
            files.write_json(self._dismissals, VERSION, dataclasses.asdict(changed))


def _read(path: Path, kind: type[_Stored]) -> _Stored:
    stored = files.read_json(path, VERSION)
    try:
        return rebuild(kind, stored)
    except (TypeError, ValueError, AttributeError):
        raise files.damaged(path) from None
