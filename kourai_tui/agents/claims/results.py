"""Claims about tests, lint and coverage, which only a proof can settle."""

import re
from collections.abc import Iterator

from kourai_tui.agents.claims.names import is_supposed
from kourai_tui.agents.claims.report import Verdict
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.core.plaintext import count
from kourai_tui.events import Proof

_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NUMBER = rf"\d{{1,3}}(?:,\d{{3}})+|\d{{1,9}}|{'|'.join(_WORDS)}"
_SORT = r"(?:(?:new|more|existing|old|other|unit|regression|integration|additional)\s+){0,3}"
_PATTERNS = {
    "passing": rf"(?:(?P<all>all|every)\s+(?:of\s+)?)?(?:the\s+)?(?:(?P<n>{_NUMBER})\s+)?"
    rf"(?P<sort>{_SORT})(?:tests|test\s+suite|pytest|(?<=every\s)test|(?<=new\s)test)\s+"
    r"(?:(?:are|is|now|all|still)\s+){0,3}(?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?)\b"
    r"(?!\s+(?:an?|the|it|them|in\s+an?|\x01+\s+(?:to|as))\b)|(?P<m>\d{1,9})\s+passed\b"
    r"|pass(?:es|ed)\s+(?:all\s+(?:the\s+)?tests|the\s+test\s+suite)",
    "added": rf"(?:add(?:ed|s)|wrote|written)\s+(?:(?P<n>{_NUMBER}|an?)\s+)?{_SORT}"
    r"(?:test\s+cases?|tests|test(?=\s+(?:for|that|to|of|in|which|covering)\b|\s*(?:[.,]|$)))\b"
    rf"|(?P<m>{_NUMBER})\s+{_SORT}tests?\s+(?:were\s+|was\s+)?added\b",
    "lint": r"(?:lint(?:er|ing)?|ruff)\s+(?:(?:is|now)\s+){0,2}(?:clean|pass(?:es|ed))\b"
    r"|no\s+(?:new\s+)?lint(?:er|ing)?\s+(?:errors|findings|warnings|issues)\b",
    "coverage": r"(?P<n>\d{1,3})(?:\.\d+)?\s?%\s+(?:(?:test|line|code)\s+)?coverage"
    r"|coverage\s+(?:is|of)\s+(?:now\s+)?(?P<m>\d{1,3})(?:\.\d+)?\s?%",
}
_NOT_ASSERTED = re.compile(r"(?i)\b(not|no|when|that|which|before|so|make|makes|check|verify)\b")
NO_PROOF = "no test run is at hand to check it against"


def results(source: Source, proof: Proof | None) -> Iterator[tuple[re.Match[str], Verdict]]:
    for kind, pattern in _PATTERNS.items():
        for found in re.finditer(rf"\b(?:{pattern})", source.guarded, re.I | re.M):
            start, _ = source.sentence(found.start())
            clause = re.split(r"[,;:]|\band\b", source.guarded[start : found.start()])[-1]
            lead = " ".join(clause.split()[-2:])
            reported = re.search(r"(?i)\b(verified|confirmed|checked) that$", lead)
            asks = source.guarded[found.end() : found.end() + 1] == "?"
            is_name = found[0].lower() == "tests passing"
            if (
                asks
                or is_name
                or is_supposed(clause)
                or (_NOT_ASSERTED.search(lead) and not reported)
            ):
                continue
            groups = found.groupdict()
            number = _number(groups.get("n") or groups.get("m"))
            if not proof:
                yield found, ("unverifiable", NO_PROOF)
            elif kind == "passing":
                yield found, _passing(found, number, proof)
            else:
                judge = {"added": _added, "lint": _lint, "coverage": _coverage}[kind]
                yield found, judge(number, proof)


def _number(word: str | None) -> int | None:
    word = (word or "").lower().replace(",", "")
    if word in _WORDS:
        return _WORDS.index(word)
    return int(word) if word.isdigit() else 1 if word else None


def _line(proof: Proof, name: str) -> tuple[str, str]:
    found = ((line.status, line.summary) for line in proof.lines if line.name == name)
    return next(found, ("unmeasured", "not measured"))


def _passing(found: re.Match[str], number: int | None, proof: Proof) -> Verdict:
    status, summary = _line(proof, "Tests")
    sort, said = (found["sort"] or "").lower(), f"the proof's run: {summary}"
    failing = {*proof.newly_failing, *proof.still_failing}
    if "new" in sort:
        failing &= set(proof.new_tests)
    elif sort.strip() in ("existing", "old", "other"):
        failing -= set(proof.new_tests)
    counts = [int(n.replace(",", "")) for n in re.findall(r"([\d,]+) passed", summary)] or [0]
    some = number is not None and not found["all"]
    if (failing and not some) or (status == "fail" and not proof.newly_failing):
        return "refuted", said + "".join(f"; {test} fails" for test in sorted(failing)[:2])
    if status == "unmeasured":
        return "unverifiable", said
    if "new" in sort and len(proof.new_tests) < (number or 1):
        return "refuted", f"the proof found {count(len(proof.new_tests), 'new test')}"
    if (number or 1) > counts[0]:
        return "refuted", said
    if proof.flaky:
        return "unverifiable", f"{proof.flaky[0]} is flaky"
    if number and number not in (*counts, len(proof.new_tests)) and (failing or not some):
        return "unverifiable", said
    return "confirmed", said


def _added(number: int | None, proof: Proof) -> Verdict:
    """Another agent may have added more, so only too high a number is false."""
    status, summary = _line(proof, "Tests")
    said = f"the proof found {count(len(proof.new_tests), 'new test')}"
    if len(proof.new_tests) >= (number or 1):
        return "confirmed", said
    if status == "unmeasured" and not summary.startswith("not needed"):
        return "unverifiable", f"the proof's run: {summary}"
    return "refuted", said


def _lint(_: int | None, proof: Proof) -> Verdict:
    status, summary = _line(proof, "Lint")
    if status == "unmeasured":
        return "unverifiable", f"lint was {summary}"
    return "refuted" if proof.lint_introduced else "confirmed", f"the proof's lint: {summary}"


def _coverage(number: int | None, proof: Proof) -> Verdict:
    if proof.coverage is None:
        return "unverifiable", "the proof did not measure coverage"
    said = f"tests run {proof.coverage:.0%} of the changed lines"
    if abs(proof.coverage * 100 - (number or 0)) <= 1:
        return "confirmed", said
    return "refuted" if number == 100 else "unverifiable", said
