"""Claims about tests, lint and coverage, which only a proof can settle."""

import re
from collections.abc import Callable, Iterator

from kourai_tui.agents.claims.names import is_supposed
from kourai_tui.agents.claims.report import Judgement, confirmed, refuted, unverifiable
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.core.plaintext import count
from kourai_tui.events import Proof, ProofLine

NO_PROOF = "no test run is at hand to check it against"

_NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six"),
    *("seven", "eight", "nine", "ten", "eleven", "twelve"),
)
_NUMBER = rf"\d{{1,3}}(?:,\d{{3}})+|\d{{1,9}}|{'|'.join(_NUMBER_WORDS)}"
_SORT = r"(?:(?:new|more|existing|old|other|unit|regression|integration|additional)\s+){0,3}"

# In each pattern, the number that is claimed is the group `n` or, in another wording, `m`.
_TESTS_PASS = (
    # "all of the 12 new tests still pass"
    rf"(?:(?P<all>all|every)\s+(?:of\s+)?)?(?:the\s+)?(?:(?P<n>{_NUMBER})\s+)?(?P<sort>{_SORT})"
    r"(?:tests|test\s+suite|pytest|(?<=every\s)test|(?<=new\s)test)\s+"
    r"(?:(?:are|is|now|all|still)\s+){0,3}(?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?)\b"
    # but not "tests pass a path" or "tests pass `x` to"
    r"(?!\s+(?:an?|the|it|them|in\s+an?|\x01+\s+(?:to|as))\b)"
    r"|(?P<m>\d{1,9})\s+passed\b"
    r"|pass(?:es|ed)\s+(?:all\s+(?:the\s+)?tests|the\s+test\s+suite)"
)
_TESTS_ADDED = (
    # "added 3 unit tests", "wrote a test for"
    rf"(?:add(?:ed|s)|wrote|written)\s+(?:(?P<n>{_NUMBER}|an?)\s+)?{_SORT}"
    r"(?:test\s+cases?|tests|test(?=\s+(?:for|that|to|of|in|which|covering)\b|\s*(?:[.,]|$)))\b"
    # "3 tests were added"
    rf"|(?P<m>{_NUMBER})\s+{_SORT}tests?\s+(?:were\s+|was\s+)?added\b"
)
_LINT_CLEAN = (
    r"(?:lint(?:er|ing)?|ruff)\s+(?:(?:is|now)\s+){0,2}(?:clean|pass(?:es|ed))\b"  # "lint is clean"
    r"|no\s+(?:new\s+)?lint(?:er|ing)?\s+(?:errors|findings|warnings|issues)\b"  # "no lint errors"
)
_COVERAGE = (
    r"(?P<n>\d{1,3})(?:\.\d+)?\s?%\s+(?:(?:test|line|code)\s+)?coverage"  # "90% line coverage"
    r"|coverage\s+(?:is|of)\s+(?:now\s+)?(?P<m>\d{1,3})(?:\.\d+)?\s?%"  # "coverage is 90%"
)
_NOT_ASSERTED = re.compile(r"(?i)\b(not|no|when|that|which|before|so|make|makes|check|verify)\b")
_REPORTED = re.compile(r"(?i)\b(verified|confirmed|checked) that$")


def results(source: Source, proof: Proof | None) -> Iterator[tuple[re.Match[str], Judgement]]:
    """Find the claims about tests, lint and coverage, and judge them by the proof."""
    for pattern, judge in _JUDGES.items():
        for found in re.finditer(rf"\b(?:{pattern})", source.guarded, re.I | re.M):
            if _is_asserted(found, source):
                yield found, judge(found, proof) if proof else unverifiable(NO_PROOF)


def _is_asserted(found: re.Match[str], source: Source) -> bool:
    """Whether the words state a fact, unlike "make the tests pass" or "do the tests pass?"."""
    is_question = source.guarded.startswith("?", found.end())
    is_label = found[0].lower() == "tests passing"
    start, _ = source.sentence(found.start())
    clause = re.split(r"[,;:]|\band\b", source.guarded[start : found.start()])[-1]
    if is_question or is_label or is_supposed(clause):
        return False
    last_words = " ".join(clause.split()[-2:])
    return bool(_REPORTED.search(last_words)) or not _NOT_ASSERTED.search(last_words)


def _claimed_number(found: re.Match[str]) -> int | None:
    word = (found["n"] or found["m"] or "").lower().replace(",", "")
    if not word:
        return None
    if word in _NUMBER_WORDS:
        return _NUMBER_WORDS.index(word)
    return int(word) if word.isdigit() else 1  # "a test"


def _proof_line(proof: Proof, name: str) -> ProofLine:
    for line in proof.lines:
        if line.name == name:
            return line
    return ProofLine(name, "unmeasured", "not measured")


def _judge_passing(found: re.Match[str], proof: Proof) -> Judgement:
    tests = _proof_line(proof, "Tests")
    run = f"the proof's run: {tests.summary}"
    number = _claimed_number(found)
    at_least = number or 1
    sort = (found["sort"] or "").lower()
    failing = _failing_tests(sort, proof)
    # "3 tests pass" leaves room for others that fail; "all 3 tests pass" does not.
    about_some = number is not None and not found["all"]
    passed = [int(n.replace(",", "")) for n in re.findall(r"([\d,]+) passed", tests.summary)] or [0]

    if (failing and not about_some) or (tests.status == "fail" and not proof.newly_failing):
        return refuted(run + "".join(f"; {test} fails" for test in sorted(failing)[:2]))
    if tests.status == "unmeasured":
        return unverifiable(run)
    if "new" in sort and len(proof.new_tests) < at_least:
        return refuted(_new_tests_found(proof))
    if at_least > passed[0]:
        return refuted(run)
    if proof.flaky:
        return unverifiable(f"{proof.flaky[0]} is flaky")
    unknown_number = number and number not in (*passed, len(proof.new_tests))
    if unknown_number and (failing or not about_some):
        return unverifiable(run)
    return confirmed(run)


def _failing_tests(sort: str, proof: Proof) -> set[str]:
    """The failing tests among those that the claim is about: the new, the old, or all."""
    failing = {*proof.newly_failing, *proof.still_failing}
    if "new" in sort:
        return failing.intersection(proof.new_tests)
    if sort.strip() in ("existing", "old", "other"):
        return failing.difference(proof.new_tests)
    return failing


def _new_tests_found(proof: Proof) -> str:
    return f"the proof found {count(len(proof.new_tests), 'new test')}"


def _judge_added(found: re.Match[str], proof: Proof) -> Judgement:
    # Another agent may have added more, so only too high a number is false.
    if len(proof.new_tests) >= (_claimed_number(found) or 1):
        return confirmed(_new_tests_found(proof))
    tests = _proof_line(proof, "Tests")
    if tests.status == "unmeasured" and not tests.summary.startswith("not needed"):
        return unverifiable(f"the proof's run: {tests.summary}")
    return refuted(_new_tests_found(proof))


def _judge_lint(found: re.Match[str], proof: Proof) -> Judgement:
    lint = _proof_line(proof, "Lint")
    if lint.status == "unmeasured":
        return unverifiable(f"lint was {lint.summary}")
    evidence = f"the proof's lint: {lint.summary}"
    return refuted(evidence) if proof.lint_introduced else confirmed(evidence)


def _judge_coverage(found: re.Match[str], proof: Proof) -> Judgement:
    if proof.coverage is None:
        return unverifiable("the proof did not measure coverage")
    percent = _claimed_number(found) or 0
    evidence = f"tests run {proof.coverage:.0%} of the changed lines"
    if abs(proof.coverage * 100 - percent) <= 1:
        return confirmed(evidence)
    # Any other figure may be that of the whole project, which the proof does not measure.
    return refuted(evidence) if percent == 100 else unverifiable(evidence)


_JUDGES: dict[str, Callable[[re.Match[str], Proof], Judgement]] = {
    _TESTS_PASS: _judge_passing,
    _TESTS_ADDED: _judge_added,
    _LINT_CLEAN: _judge_lint,
    _COVERAGE: _judge_coverage,
}
