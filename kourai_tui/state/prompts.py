"""The orders typed in a project, for the prompt's history."""

from pathlib import Path

from kourai_tui.state import files, keys

VERSION = 1
KEPT = 500
_MAX_CHARACTERS = 20_000


def load(project_dir: Path) -> list[str]:
    """Oldest first."""
    found = files.read_json(project_dir / "prompts.json", VERSION).get("prompts")
    return [text for text in found if isinstance(text, str)] if isinstance(found, list) else []


def add(project_dir: Path, text: str) -> None:
    if len(text) > _MAX_CHARACTERS:
        return
    path, text = project_dir / "prompts.json", keys.mask(text)
    with files.locked(path):
        earlier = [other for other in load(project_dir) if other != text]
        files.write_json(path, VERSION, {"prompts": [*earlier, text][-KEPT:]})
