"""Finds the files and images that an order points to."""

import base64
import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import clip
from kourai_tui.forge.folder import parents
from kourai_tui.forge.forge import Forge
from kourai_tui.providers.base import Image
from kourai_tui.state import keys, textfile

MAX_IMAGE_BYTES = 5_000_000
_SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}
_WORD = re.compile(r"""@?"[^"\n]+"|(?<!\w)'[^'\n]+'|(?:\\ |[^\s"'`,;()])+""")


def images(order: str, start: Path) -> tuple[Image, ...]:
    """Images named by path, as terminals paste them when a file is dropped in."""
    found = []
    for word in dict.fromkeys(_words(order)):
        if not re.search(r"(?i)\.(png|jpe?g|gif|webp)$", word):
            continue
        path = start / os.path.expanduser(word.removeprefix("file://"))
        if not os.path.isfile(path):
            continue
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise KouraiError(f"{word} is over 5 MB, which models refuse. Scale it down first.")
        data = path.read_bytes()
        for signature, kind in _SIGNATURES.items():
            if data.startswith(signature):
                found.append(Image(f"image/{kind}", base64.b64encode(data).decode()))
    return tuple(found)


def files(order: str, suggested: Sequence[str], forge: Forge) -> tuple[str, ...]:
    """The project's files and folders that the order names, from the top of the project."""
    here = os.path.relpath(forge.start, forge.checkout.path)
    paths = forge.store.paths(forge.ledger.tip)
    known = {*paths, *(parent for path in paths for parent in parents(path))}
    nearby = [path for path in known if here == "." or path.startswith(f"{here}/")]
    by_name: dict[str, list[str]] = {}
    for path in nearby:
        name = path.rpartition("/")[2]
        for key in {name, name.removesuffix(".py")}:
            by_name.setdefault(key, []).append(path)
    found: list[str] = []
    for word in (*suggested, *_words(order)[1:], *_words(order, marked=True)):
        exact = [p for p in (os.path.normpath(f"{here}/{word}"), word.rstrip("/")) if p in known]
        found += exact[:1] or sorted(by_name.get(word, ()))[:5]
    return tuple(dict.fromkeys(path for path in found if path != here))


def attachments(order: str, forge: Forge, limit: int) -> str:
    """The text of each `@file`, sharing `limit` characters."""
    marked = files("", _words(order, marked=True), forge)
    readable = [path for path in marked if not PurePosixPath(path).name.startswith(".env")]
    parts = []
    for path in readable:
        data = forge.store.show(forge.ledger.tip, path)
        if data and "\0" not in (text := textfile.decode(data)):
            name = os.path.relpath(forge.folder.path / path, forge.cwd)
            parts.append(f"# {name}\n```\n{keys.mask(clip(text, limit // len(readable)))}\n```")
    return "\n\n".join(parts)


def _words(order: str, marked: bool = False) -> list[str]:
    words = [word for word in _WORD.findall(order[:20_000]) if word[0] == "@" or not marked]
    bare = (
        word.removeprefix("@").strip("\"'").rstrip(".:!?").replace("\\ ", " ") for word in words
    )
    return [word for word in bare if word]
