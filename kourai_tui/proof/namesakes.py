"""Tells apart the tests of one file that share a name, by the classes or suites around them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kourai_tui.core.plaintext import stands_alone_in
from kourai_tui.proof.languages.source import TestDefinition


def with_rivals(
    tests: Sequence[TestDefinition], other_version: Sequence[TestDefinition]
) -> list[TestDefinition]:
    """A file's tests, each knowing the groups of those that share its name.

    A name that each version has only once is one test, even if its group was renamed.
    """
    groups = defaultdict(set)
    for version in (tests, other_version):
        counts = Counter(each.name for each in version)
        for each in version:
            if counts[each.name] > 1 and each.groups:
                groups[each.name].add(each.groups)
    return [replace(each, rival_groups=(*groups[each.name] - {each.groups},)) for each in tests]


def is_of_a_rival(test: str, definition: TestDefinition) -> bool:
    """Whether a test's id names the groups of the definition's namesake, and not its own."""
    lead = test.partition("::")[2].replace("\\", "").rpartition(definition.name)[0]

    def is_named(groups: Sequence[str]) -> bool:
        return all(stands_alone_in(lead, each) for each in groups)

    return any(map(is_named, definition.rival_groups)) and not is_named(definition.groups)
