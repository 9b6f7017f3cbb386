"""Finds the tests that fail because the user's environment is behind the manifests."""

import re
from collections.abc import Sequence

from kourai_tui.forge.dependencies import manifests
from kourai_tui.proof.environments.choice import Environments, Need
from kourai_tui.proof.runners.runs import TestRun

_MISSING = re.compile(
    r"(?:No module named|Cannot find (?:module|package)|Failed to (?:resolve import|load url)"
    r"|no matching package named) \W*([\w@/-]+)"
)


def says_a_module_is_missing(output: str) -> bool:
    """Whether a run's output has an import that found nothing."""
    return bool(_MISSING.search(output))


def lacked_old_packages(
    environments: Environments, base: str, tip: str, old: TestRun, failed: Sequence[str]
) -> set[str]:
    """Those of the tests that failed in `old` for want of a package that `base` lists. It blocks.

    The user's environment is then behind their manifests, and the change did not cure the test.
    """
    if not failed or not environments.built_for(tip):
        return set()
    listed = manifests.in_tree(environments.project.store, base)
    packages = [_words(name) for each in listed for name in each.packages]
    lacking = set()
    for test in failed:
        for module in _MISSING.findall(old.details.get(old.holder(test) or "", "")):
            if any(_words(module) in package for package in packages):
                lacking.add(test)
    return lacking


def lacked_new_packages(
    environments: Environments, base: str, tip: str, run: TestRun
) -> list[Need]:
    """The packages that the change adds, and that a run on it says are missing. It blocks."""
    said = "\n".join((run.problem, run.output if run.problem else "", *run.details.values()))
    modules = set(map(_words, _MISSING.findall(said)))
    if not modules or environments.built_for(tip):
        return []
    store = environments.project.store
    needs = []
    for wanted in manifests.in_tree(store, tip):
        old = wanted.counterpart(manifests.in_tree(store, base))
        added = [name for name in wanted.packages if name not in old.packages]
        if lacking := [name for name in added if any(each in _words(name) for each in modules)]:
            needs.append(Need(wanted, is_changed=True, packages=tuple(lacking)))
    return needs


def _words(name: str) -> str:
    """A form in which `slugify` is part of `python-slugify`, and `slug` is not."""
    return f" {' '.join(re.findall('[a-z0-9]+', name.lower()))} "
