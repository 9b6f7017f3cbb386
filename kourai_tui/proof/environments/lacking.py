"""Finds the tests that fail because the user's environment is behind the manifests."""

import re
from collections.abc import Sequence

from kourai_tui.forge.dependencies import declarations, manifests
from kourai_tui.forge.store import Store
from kourai_tui.proof.environments.choice import Environments, Need
from kourai_tui.proof.runners.runs import TestRun
from kourai_tui.proof.shape import module_name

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

    The user's environment is then behind their manifests. The change did not cure the test if the
    package was installed for it, or if it only adds a module of that name in the package's place.
    """
    lacked = {
        test: _MISSING.findall(old.details.get(old.holder(test) or "", "")) for test in failed
    }
    modules = {module for each in lacked.values() for module in each}
    if not modules:
        return set()
    store = environments.project.store
    if not environments.built_for(tip):
        added = {module_name(change.path) for change in store.changes(base, tip) if not change.old}
        modules = _listed_in(store, tip, modules & added)
    modules = _listed_in(store, base, modules)
    return {test for test in failed if not modules.isdisjoint(lacked[test])}


def _listed_in(store: Store, tree: str, modules: set[str]) -> set[str]:
    """Those of the modules whose packages the tree's manifests ask for."""
    packages = [_words(name) for each in manifests.in_tree(store, tree) for name in each.packages]
    return {module for module in modules if any(_words(module) in each for each in packages)}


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


def needs_other_versions(store: Store, tree: str, *others: str) -> bool:
    """Whether the tree asks for or locks a version that none of the others does.

    Go and Rust pick each build's versions from a cache, so they do not count. It blocks.
    """
    return bool(_versions(store, tree).difference(*(_versions(store, each) for each in others)))


def _versions(store: Store, tree: str) -> set[str]:
    """The versions that the tree's Python and Node manifests and lock files ask for."""
    found: set[str] = set()
    for each in manifests.in_tree(store, tree):
        if each.ecosystem in ("python", "node"):
            for path, text in each.files.items():
                found |= declarations.read(path, text).versions
    return found


def _words(name: str) -> str:
    """A form in which `slugify` is part of `python-slugify`, and `slug` is not."""
    return f" {' '.join(re.findall('[a-z0-9]+', name.lower()))} "
