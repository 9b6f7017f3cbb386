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
# An environment that Kourai built has its editable installs in a copy of its own.
_BUILT_FROM = os.environ.get("KOURAI_BUILT_FROM", "").split(os.pathsep)
_ORIGINALS = tuple(folder + os.sep for folder in (*_BUILT_FROM, CHECKOUT) if folder)
_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")


def _real_prefix(path: str) -> str:
    """Return the real path with a slash at its end, to compare with `startswith`."""
    return os.path.join(os.path.realpath(path), "")


# These may lie inside the checkout, as a `.venv` does, without being the project's code.
_NOT_PROJECT_CODE = tuple(
    folder
    for folder in map(_real_prefix, (sys.prefix, sys.base_prefix, COPY, HERE))
    if folder.startswith(_ORIGINALS)
)


def in_copy(path: str) -> str:
    """Return the same place in the copy for project code, and any other path as it is."""
    if path.startswith(_STANDARD_LIBRARY):
        return path
    real = _real_prefix(path)
    installed = "site-packages" in real or "dist-packages" in real
    if installed or real.startswith(_NOT_PROJECT_CODE):
        return path
    for original in _ORIGINALS:
        if real.startswith(original):
            return os.path.normpath(os.path.join(COPY, real[len(original) :]))
    return path


class Redirect:
    """An import hook that asks the other finders, and swaps the checkout for the copy."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        """Return what the first of the later finders finds, pointed at the copy."""
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            find = getattr(finder, "find_spec", None)
            spec = find(name, path, target) if find else None
            if spec is not None:
                return cls.move(name, spec)
        return None

    @staticmethod
    def move(name: str, spec: Any) -> Any:
        """Return a spec that loads the module from the copy, if it is project code."""
        if not spec.has_location:
            # A namespace package has folders and no file.
            places = list(spec.submodule_search_locations or ())
            places_in_copy = [in_copy(place) for place in places]
            if places_in_copy != places:
                spec.submodule_search_locations = places_in_copy
            return spec
        if "site-packages" in spec.origin:
            return spec
        origin = in_copy(spec.origin)
        if origin == spec.origin:
            return spec
        if not os.path.exists(origin):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return util.spec_from_file_location(name, origin)


def main() -> None:
    """Redirect imports, lend pytest if there is none, and start tracing if it is asked for."""
    if COPY and COPY != CHECKOUT:
        # An empty entry stands for the working folder, whichever that is at the time.
        sys.path[:] = [in_copy(entry) if entry else entry for entry in sys.path]
        sys.meta_path.insert(0, Redirect)
    if sys.version_info >= (3, 11) and machinery.PathFinder.find_spec("pytest") is None:
        sys.path.append(os.path.join(HERE, "lent"))
    if os.environ.get("KOURAI_PLAN"):
        import_module("kourai_trace").start()
    run_shadowed_sitecustomize()


def run_shadowed_sitecustomize() -> None:
    """Run the interpreter's or the project's own sitecustomize, which this one hides."""
    others = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    shadowed = machinery.PathFinder.find_spec("sitecustomize", others)
    if shadowed and shadowed.loader:
        shadowed.loader.exec_module(util.module_from_spec(shadowed))


if __name__ == "sitecustomize":
    main()
