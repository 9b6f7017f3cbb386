"""Finds the switches of a build, such as Cargo's features, that a change lies behind."""

import functools
import os
from collections.abc import Iterable, Iterator

from kourai_tui.forge.project import Project
from kourai_tui.proof.languages.known import BY_ECOSYSTEM
from kourai_tui.proof.languages.language import Feature
from kourai_tui.proof.languages.package import Package
from kourai_tui.proof.shape import shape_of, source_of


def needed(project: Project, base: str, tip: str, package: Package) -> tuple[Feature, ...]:
    """The package's features without which a part of the change is not compiled. It blocks."""
    if not BY_ECOSYSTEM[package.language].has_features:
        return ()
    found = set()
    for feature in _around_the_change(project, base, tip, package.language):
        folder = project.root / feature.folder
        is_member = package.is_workspace and folder.is_relative_to(package.folder)
        if is_member or folder == package.folder:
            found.add(Feature(feature.name, os.path.relpath(folder, package.folder)))
    return tuple(sorted(found))


def declared(
    project: Project, tree: str, package: Package, features: Iterable[Feature]
) -> tuple[Feature, ...]:
    """Those of the package's features that it has in this tree. It blocks."""
    language = BY_ECOSYSTEM[package.language]

    def is_declared(feature: Feature) -> bool:
        manifest = package.folder / feature.folder / language.manifests[0]
        content = project.store.show(tree, os.path.relpath(manifest, project.root))
        return language.declares(content, feature.name)

    return tuple(filter(is_declared, features))


def _around_the_change(project: Project, base: str, tip: str, ecosystem: str) -> Iterator[Feature]:
    """The features around the lines that the change adds or removes."""
    read = functools.partial(project.store.show, tip)
    for diff in project.diff(base, tip):
        removed = [line + 1 for edit in diff.edits for line in range(edit.old_start, edit.old_end)]
        added = [number for number, _ in diff.added_lines]
        found: list[Feature] = []
        for data, lines in ((diff.old, removed), (diff.new, added)):
            source = source_of(diff.path, data)
            if source and source.language.ecosystem == ecosystem:
                found += source.language.features_around(source, lines, read)
        if found and ((shape := shape_of([diff])).code or shape.tests):
            yield from found
