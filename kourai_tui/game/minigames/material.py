"""The minigames' built-in material, and the keys by which any material is recognised."""

import functools
import hashlib
from typing import Any

from kourai_tui.core.bundled import ASSETS
from kourai_tui.game.script import read_toml


@functools.cache
def built_in() -> dict[str, Any]:
    """Return the material for projects that offer none, and the phrases planted as slop."""
    return read_toml(ASSETS / "dialogue" / "material" / "minigames.toml")


def key_of(*texts: str) -> str:
    """Return a short hash by which the save knows that this material has been rewarded."""
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:10]
