"""Makes every Python process of a project import the private copy instead of the checkout.

An editable install points at the user's folder, through a path entry or an import hook.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module, machinery, util

TYPE_CHECKING = False  # `typing` would double the start-up time of every Python process
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
CHECKOUT = os.environ.get("KOURAI_CHECKOUT", "")
COPY = os.environ.get("KOURAI_COPY", "")
_KEPT = (sys.prefix, sys.base_prefix, COPY, HERE)
_NOT_PROJECT_CODE = tuple(
    real
    for real in (os.path.join(os.path.realpath(folder), "") for folder in _KEPT)
    if real.startswith(CHECKOUT + os.sep)
)
_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")


def moved(path: str) -> str:
    """The same place in the copy, for project code; any other path as it is."""
    if path.startswith(_STANDARD_LIBRARY):
        return path
    real = os.path.join(os.path.realpath(path), "")
    installed = "site-packages" in real or "dist-packages" in real
    if installed or not real.startswith(CHECKOUT + os.sep) or real.startswith(_NOT_PROJECT_CODE):
        return path
    return os.path.normpath(COPY + real[len(CHECKOUT) :])


class Redirect:
    """Asks the other finders first, and moves what they find in the checkout."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            find = getattr(finder, "find_spec", None)
            spec = find(name, path, target) if find else None
            if spec is not None:
                return cls.move(name, spec)
        return None

    @staticmethod
    def move(name: str, spec: Any) -> Any:
        if not spec.has_location:
            places = list(spec.submodule_search_locations or ())
            if [moved(place) for place in places] != places:
                spec.submodule_search_locations = [moved(place) for place in places]
            return spec
        origin = spec.origin if "site-packages" in spec.origin else moved(spec.origin)
        if origin == spec.origin:
            return spec
        if not os.path.exists(origin):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return util.spec_from_file_location(name, origin)


def main() -> None:
    if COPY and COPY != CHECKOUT:
        sys.path[:] = [entry and moved(entry) for entry in sys.path]
        sys.meta_path.insert(0, Redirect)
    if sys.version_info >= (3, 11) and machinery.PathFinder.find_spec("pytest") is None:
        sys.path.append(os.path.join(HERE, "lent"))
    if os.environ.get("KOURAI_PLAN"):
        import_module("kourai_trace").start()
    others = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    shadowed = machinery.PathFinder.find_spec("sitecustomize", others)
    if shadowed and shadowed.loader:
        shadowed.loader.exec_module(util.module_from_spec(shadowed))


if __name__ == "sitecustomize":
    main()
