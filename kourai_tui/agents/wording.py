"""What an order's own words say about it, with no model."""

import re
from dataclasses import dataclass

from kourai_tui.events import Kind

BUILD = ("metis", "techne", "dokimasia", "kallos", "mneme")
CHANGE = BUILD[1:]
ANSWER = ("hephaestus",)

_POLITE = re.compile(r"^\W*(?:(?:please|now|then|ok(?:ay)?|(?:can|could|would|will) you)\b\W*)*")
_PROSE = (
    r"\b(typos?|spelling|grammar|readme|changelog|documentation|docs)\b|\.(md|rst)\b"
    r"|\b(docstring|comment)s?( (in|of|on|for|to)\b|\W*$)"
)
_FAULT = r"\b(bugs?|broken|crash\w*|regression|fails?|failing|exception|traceback)\b"
_QUESTION = (
    r"^(?!.*\b(and|then) (fix|add|write|update|change|remove|rename|make) (it|them|that|the|an?)\b"
    r"(?!.*\?$))"
    r"(what|why|how|which|who|is|are|does|did|do (i|we|you)|should (i|we|you)|explain|describe"
    r"|(where|when)('s| (is|are|was|were|do|does|did|should|would|will|can|has|have))"
    r"|(where|when|should)(?=.*\?$)|tell me|show me|summari[sz]e)\b"
)
_TALK = re.compile(
    r"^\W*$|^(hi|hello|hey|yo|thanks|thank you|sorry|good (morning|evening|night|job|work)|nice"
    r"|well done)\b|\b(you|your|yours|yourself|i (feel|love|like|miss|am)|i'm)\b"
)
_WORK = re.compile(
    r"[`_/(]|\w\.[a-z]{1,4}\b|\b(fix|add|write|run|plan|lint|format|clean|tidy|implement|refactor"
    r"|rename|remove|delete|change|update|revert|undo|commit|check|review|explain|cover|use|make"
    r"|function|class|method|file|module|code|bug|tests?|diff|spec|error|line|missed|forgot|broke)\b"
)


@dataclass(frozen=True)
class Reading:
    """`job` names the row of the table that matched."""

    job: str
    pipeline: tuple[str, ...]
    kind: Kind | None


_TABLE = (
    (r"^(revise the change as my review says|merge my edits)\b", Reading("revise", CHANGE, None)),
    (
        r"^(re-?)?run (the |all |my )*(unit )?(tests?|test suite|pytest)\b|^(tests?|pytest)\W*$",
        Reading("test", ("dokimasia",), None),
    ),
    (r"^(re)?format\b|^fix (the )?formatting\b", Reading("format", ("kallos",), None)),
    (r"^(lint|ruff)\b|^(run|fix) (the |all )*(lint\w*|ruff)\b", Reading("lint", ("kallos",), None)),
    (
        r"^commit\b|\bcommit (prep|messages?)\W*$|^(prep\w*|draft|write) (a |the |my )?commits?\b",
        Reading("commit", ("mneme",), None),
    ),
    (
        r"^(plan|design|outline)\b|^(make|write|draft) (a |the )?(plan|spec)\b",
        Reading("plan", ("metis",), None),
    ),
    (
        r"^(add|write|create) (\w+ ){0,2}tests?( (for|to|of|that|covering)\b|\W*$)|^(test|cover)\b",
        Reading("tests", BUILD[2:], "tests"),
    ),
    (r"^(clean|tidy|polish)\b|^cleanup\b", Reading("clean", BUILD[3:], "refactor")),
    (_QUESTION, Reading("question", ANSWER, None)),
    (
        r"^(refactor|rename|extract|inline|simplify|move|split)\b",
        Reading("refactor", CHANGE, "refactor"),
    ),
    (rf"^(?!implement)(?!.*{_FAULT}).*({_PROSE})", Reading("docs", CHANGE, "docs")),
    (
        r"^(implement|add|create|build|support|write|introduce)\b(?!.*\bfix\b)",
        Reading("implement", BUILD, "feature"),
    ),
    (rf"\b(fix\w*|repair|debug|wrong|incorrect\w*)\b|{_FAULT}", Reading("fix", CHANGE, "fix")),
    (
        r"^(make|change|update|remove|delete|replace|use|handle|merge)\b",
        Reading("change", CHANGE, "feature"),
    ),
    (r"\?\W*$", Reading("question", ANSWER, None)),
)


def read(order: str) -> Reading | None:
    words = _plain(order)
    found = next((reading for pattern, reading in _TABLE if re.search(pattern, words)), None)
    # "Rename it and fix the crash" asks for a fix, whatever it begins with.
    if found and found.job in ("refactor", "docs") and re.search(r"\b(and|then) fix\b", words):
        return Reading("fix", CHANGE, "fix")
    return found


def job(order: str) -> str:
    return reading.job if (reading := read(order)) else ""


def needs_no_routing(order: str) -> bool:
    """`lint`, `format src/`, `run the tests`: nothing for a model to read back."""
    bare = (
        r"((re-?)?run )?(the |all |my )*(lint|format|ruff|tests?|test suite|pytest)( \S*[./]\S*)*"
    )
    return job(order) in ("test", "lint", "format") and bool(re.fullmatch(bare, _plain(order)))


def kind_of(order: str, label: Kind | None, pipeline: tuple[str, ...]) -> Kind | None:
    """The bar for the proof. A model's label may raise it, and never lowers it for a fix."""
    reading = read(order)
    if not {"techne", "dokimasia", "kallos"}.intersection(pipeline):
        return None
    # Neither asks for a new kind of change, so the waiting work keeps its own bar.
    if reading and (reading.job == "revise" or (reading.job == "question" and len(pipeline) == 1)):
        return None
    if reading and reading.kind == "fix":
        return "fix"
    if _plain(order).startswith("implement") and label != "fix":
        return "feature"
    if "techne" not in pipeline:
        return reading.kind if reading and reading.kind in ("tests", "refactor") else None
    return label or (reading and reading.kind) or "feature"


def names_a_skill(order: str) -> bool:
    return bool(re.match(r"/[\w-]+(\s|$)", order))


def is_talk(words: str) -> bool:
    """Whether words addressed to a specialist are conversation and not work."""
    return bool(_TALK.search(words.lower())) and not _WORK.search(words.lower())


def _plain(order: str) -> str:
    if names_a_skill(order):  # its name says nothing of the job
        return ""
    return _POLITE.sub("", " ".join(order[:600].lower().split()))
