"""Makes a dependency by path, such as `../sibling`, resolve from a private copy."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from kourai_tui.forge.dependencies import manifests
from kourai_tui.forge.store import Store

_UPWARD_PATH = re.compile(r"""(?<![\w./])(?:\./)?\.\./[^\s"',;#\[\])}]+""")


def named_in(store: Store, tree: str, root: Path) -> list[Path]:
    """What lies beside `root` and is named by its manifests, or in turn by theirs."""
    pending = [
        ((root / each.prefix / path).parent, text)
        for each in manifests.in_tree(store, tree)
        for path, text in each.without_locks.items()
    ]
    found: list[Path] = []
    seen = set()
    while pending:
        for target in _paths_in(*pending.pop()):
            is_beside = root.parent in target.parents and not target.is_relative_to(root)
            if is_beside and target not in seen and os.path.exists(target):
                seen.add(target)
                found.append(root.parent / target.relative_to(root.parent).parts[0])
                pending += [(target, text) for text in _manifests_at(target)]
    return list(dict.fromkeys(found))


def link(store: Store, tree: str, root: Path, copy: Path) -> None:
    """Put a link to each sibling beside `copy`, and take away those that are not named any more."""
    wanted = {sibling.name: sibling for sibling in named_in(store, tree, root)}
    for entry in copy.parent.iterdir():
        if entry.is_symlink() and entry.readlink() != wanted.get(entry.name):
            entry.unlink()
    for name, sibling in wanted.items():
        with contextlib.suppress(FileExistsError):
            (copy.parent / name).symlink_to(sibling)


def _paths_in(folder: Path, text: str) -> list[Path]:
    return [Path(os.path.normpath(folder / path)) for path in _UPWARD_PATH.findall(text)]


def _manifests_at(folder: Path) -> Iterator[str]:
    for name in manifests.MANIFEST_NAMES:
        with contextlib.suppress(OSError):
            yield (folder / name).read_text(errors="replace")
