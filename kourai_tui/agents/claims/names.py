"""Claims that a file, a line or a symbol exists."""

import builtins
import keyword
import os
import re
import sys
from collections.abc import Iterator

from kourai_tui.agents.claims.project import ProjectFiles
from kourai_tui.agents.claims.report import Verdict
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.core.plaintext import count

_CODE = "py|pyi|js|jsx|ts|tsx|go|rs|java|kt|rb|c|h|cpp|hpp|cs|swift|sh"
_OTHER = "md|rst|txt|toml|yaml|yml|json|ini|cfg|html|css|tcss|sql|csv|lock|xml|png|svg"
_PATH = rf"(?:[\w.-]{{1,80}}+/){{0,20}}+[\w.-]{{1,80}}\.(?:{_CODE}|{_OTHER})(?![\w/(*-]|\.\w)"
FILE = re.compile(
    r"(?:\b[Ll]ines?\s(?P<first>\d{1,9})(?:\s?(?:-|–|to|and)\s?(?P<last>\d{1,9}))?\s(?:of|in)\s`*)?"
    rf"(?<![\w./~*$>}}\\:@-])(?P<path>{_PATH})"
    r"(?:(?::|\#L|`*,?\s\(?(?:at\s|on\s)?lines?\s)(?P<line>\d{1,9})(?:[-–]L?(?P<end>\d{1,9}))?"
    r"|::?(?P<name>[A-Za-z_]\w*(?:::\w+)*))?"
)
_SYMBOL = re.compile(
    r"(?:\b(?P<what>(?i:function|method|class|constant))\s)?"
    r"(?:`+(?P<name>[A-Za-z_][\w.]{0,120}+)(?P<call>\([^`\n]{0,80}\))?`+"
    r"|(?<![\w.`])(?P<bare>[A-Za-z_][\w.]{0,120}+)\(\))"
    r"(?:\s(?P<noun>function|method|class|constant)\b)?"
    r"(?:\s(?P<defined>(?:is\s)?defined\s|lives\s)?(?:is\s)?\(?(?:in|from|to)\s`*"
    rf"(?P<path>{_PATH}))?"
)
_SUPPOSED = re.compile(
    r"(?i)\b(could|should|would|might|may|will|shall|if|unless|until|once|whether|ensure|e\.g"
    r"|examples?|such\sas|like|consider|try|suppose|todo|your|make\ssure|must|needs?\sto)\b|\?\W*$"
)
_ABSENT = re.compile(
    r"(?i)\b(no|not|never|without|missing|cannot|create[s]?|writes|generates)\b|n['’]t"
)
_GONE = re.compile(
    r"(?i)\b(remov|delet|renam|replac|mov|dropp?|inlin|merg)(e|es|ed|s)?\b|\binstead\sof|\bformer"
)
_POINTS = re.compile(
    r"(?i)(\b(see|in|updated?|changed|edited|added|modified|fixed|created)\s`*|\]\(|Files:.*)$"
)
_BUILT_IN = frozenset(
    name for kind in (builtins, str, bytes, list, dict, set, int, float) for name in dir(kind)
)


def is_supposed(sentence: str) -> bool:
    """A wish, a condition, an example or a question asserts nothing."""
    return bool(_SUPPOSED.search(sentence))


def files(source: Source, project: ProjectFiles) -> Iterator[tuple[re.Match[str], Verdict]]:
    prose = re.sub(r"(?:https?://|www\.)\S+", lambda url: " " * len(url[0]), source.prose)
    for found in FILE.finditer(prose):
        name = found["path"].removeprefix("./")
        if places := project.locate(name, source.path):
            verdicts = [_within(found, path, project) for path in places]
            yield found, min(verdicts, key=lambda verdict: verdict[0])
        elif gone := [path for path in project.before if f"/{path}".endswith(f"/{name}")]:
            yield found, ("confirmed", f"{gone[0]} existed before the change")
        elif _is_ours(found, source, project):
            yield found, ("refuted", f"the project has no file {name}")


def _is_ours(found: re.Match[str], source: Source, project: ProjectFiles) -> bool:
    """Whether a file that is not there was meant to be, unlike an output or a library's name."""
    name = found["path"]
    start, end = source.sentence(found.start())
    before, around = source.prose[start : found.start()], _around(source, found)
    if re.fullmatch(r"[A-Z]\w*\.js|(node|vue|next|d3|three)\.js|path/.*|\.\./.*", name):
        return False
    if is_supposed(source.guarded[start:end]) or _ABSENT.search(around):
        return False
    if _GONE.search(around) and not project.before:
        return False
    return bool(
        name.endswith(".py")
        or (re.search(rf"\.({_CODE})$", name) and ("/" in name or before.endswith("`")))
        or name.partition("/")[0] in project.folders
        or found["line"]
        or _POINTS.search(before)
    )


def _around(source: Source, found: re.Match[str]) -> str:
    """The few words on either side, within the sentence."""
    start, end = source.sentence(found.start())
    before, after = source.guarded[start : found.start()], source.guarded[found.end() : end]
    gone = re.match(r"\W*(does\s?n.t|does\snot|is\snot|is\smissing|(was|is)\s\w+ed)\b", after)
    return " ".join([*before.split()[-5:], gone[0] if gone else ""])


def _within(found: re.Match[str], path: str, project: ProjectFiles) -> Verdict:
    numbers = [int(found[group]) for group in ("first", "last", "line", "end") if found[group]]
    if numbers:
        texts = (project.text(path), project.before.get(path, ""))
        length = max(text.count("\n") + (text[-1:] not in "\n") for text in texts)
        fits = min(numbers) > 0 and max(numbers) <= length
        return "confirmed" if fits else "refuted", f"{path} has {count(length, 'line')}"
    if name := (found["name"] or "").rpartition("::")[2]:
        place = project.find(name, [path], defined=False)
        return ("confirmed", f"at {place}") if place else ("refuted", f"{path} has no {name}")
    return "confirmed", f"{path} exists"


def symbols(source: Source, project: ProjectFiles) -> Iterator[tuple[re.Match[str], Verdict]]:
    known: dict[tuple[str, tuple[str, ...], bool], str] = {}
    for found in _SYMBOL.finditer(source.prose):
        dotted = (found["name"] or found["bare"]).rstrip(".")
        first, name = dotted.partition(".")[0], dotted.rpartition(".")[2]
        if not name or keyword.iskeyword(name) or FILE.fullmatch(dotted):
            continue
        paths = project.locate(found["path"], source.path) if found["path"] else []
        labelled = found["what"] or found["noun"] or paths
        ours = first != name and (first in project.folders or project.locate(f"{first}.py"))
        if not (labelled or ours or found["call"] or found["bare"]):
            continue
        asked = (name, tuple(paths), bool(paths and found["defined"]))
        if asked not in known:
            known[asked] = project.find(name, paths or project.programs, asked[2])
        if ours and not paths and (name in project.folders or project.locate(f"{name}.py")):
            yield found, ("confirmed", f"{name} is a module of the project")
        elif known[asked]:
            yield found, ("confirmed", f"at {known[asked]}")
        elif verdict := _missing(found, dotted, paths, source, project, bool(ours)):
            yield found, verdict


def _missing(
    found: re.Match[str],
    dotted: str,
    paths: list[str],
    source: Source,
    project: ProjectFiles,
    ours: bool,
) -> Verdict | None:
    first, name = dotted.partition(".")[0], dotted.rpartition(".")[2]
    word, around = re.compile(rf"\b{name}\b"), _around(source, found)
    for path, text in project.before.items():
        is_code = Source("", path).is_program and (not paths or path in paths)
        if is_code and word.search(text) and not word.search(project.text(path)):
            return "confirmed", f"{os.path.basename(path)} had it before the change"
    start, end = source.sentence(found.start())
    if is_supposed(source.guarded[start:end]) or _ABSENT.search(around):
        return None
    if _GONE.search(around) and not project.before:
        return None
    if paths:
        elsewhere = project.find(name, project.programs, defined=True)
        return "refuted", f"not in {paths[0]}" + f", but at {elsewhere}" * bool(elsewhere)
    if not ours and (name in _BUILT_IN or first in sys.stdlib_module_names):
        return None
    if first != name and not ours and not project.find(first, project.programs, defined=True):
        return None  # a library's name
    return "refuted", f"no code in the project has the name {name}"
