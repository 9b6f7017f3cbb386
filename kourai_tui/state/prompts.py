"""The orders typed in a project, for the prompt's history."""

from pathlib import Path

from kourai_tui.state import files, keys

VERSION = 1
KEPT = 500
_FILE_NAME = "prompts.json"
_MAX_CHARACTERS = 20_000


def load(project_dir: Path) -> list[str]:
    """Return the project's earlier orders, oldest first."""
    stored = files.read_json(project_dir / _FILE_NAME, VERSION).get("prompts")
    if not isinstance(stored, list):
        return []
    return [text for text in stored if isinstance(text, str)]


def add(project_dir: Path, text: str) -> None:
    """Store an order as the newest, once and with its secrets masked. A huge one is skipped."""
    if len(text) > _MAX_CHARACTERS:
        return
    path = project_dir / _FILE_NAME
    text = keys.mask(text)
    with files.locked(path):
        earlier = [other for other in load(project_dir) if other != text]
        files.write_json(path, VERSION, {"prompts": [*earlier, text][-KEPT:]})
