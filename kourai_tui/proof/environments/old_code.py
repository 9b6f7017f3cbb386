"""Finds tests that pass on the new code only because its environment is complete."""

import re
from collections.abc import Sequence

from kourai_tui.forge.dependencies import manifests
from kourai_tui.proof.environments.choice import Environments
from kourai_tui.proof.runners.runs import TestRun

_MISSING = re.compile(r"(?:No module named|Cannot find (?:module|package)) \W*([\w@/-]+)")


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


def _words(name: str) -> str:
    """A form in which `slugify` is part of `python-slugify`, and `slug` is not."""
    return f" {' '.join(re.findall('[a-z0-9]+', name.lower()))} "
