"""Finds and reads skills: folders with a SKILL.md in the Agent Skills format."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import inert
from kourai_tui.state import paths, textfile

MAX_BYTES = 200_000
IN_PROJECT = (".kourai/skills", ".agents/skills", ".claude/skills")
MAX_DESCRIPTION = 1024
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)


class SkillError(KouraiError):
    """A SKILL.md cannot be used."""


@dataclass(frozen=True)
class Skill:
    """Instructions that a user or a project has written for a recurring task."""

    name: str
    description: str
    body: str
    folder: Path

    def task(self, arguments: str = "") -> str:
        """The instructions, with the user's words in place of `$ARGUMENTS` or after them."""
        if "$ARGUMENTS" in self.body:
            return self.body.replace("$ARGUMENTS", arguments)
        return f"{self.body}\n\nArguments: {arguments}" if arguments else self.body


@dataclass(frozen=True)
class FoundSkills:
    """The skills by name, and a line in `problems` for each one that could not be read."""

    skills: dict[str, Skill]
    problems: tuple[str, ...]


def discover(project: Path) -> FoundSkills:
    """Find the project's skills and the user's. Where names clash, the user's own wins."""
    project_folders = [project / name for name in reversed(IN_PROJECT)]
    user_folders = [Path.home() / ".agents/skills", paths.config_dir() / "skills"]
    skills = {}
    problems = []

    def add_from(folder: Path, *, in_project: bool) -> None:
        for path in sorted(folder.glob("*/SKILL.md")):
            try:
                if in_project and _leads_out_of(project, path):
                    raise SkillError("it is a link that leads out of the project")
                skill = read(path)
                skills[skill.name] = skill
            except (SkillError, OSError) as error:
                problems.append(f"{path} was skipped: {error}.")

    # A later skill replaces an earlier one of the same name.
    for folder in project_folders:
        add_from(folder, in_project=True)
    for folder in user_folders:
        add_from(folder, in_project=False)
    return FoundSkills(dict(sorted(skills.items())), tuple(problems))


def _leads_out_of(project: Path, path: Path) -> bool:
    return not Path(os.path.realpath(path)).is_relative_to(project.resolve())


def invoked(order: str, project: Path) -> tuple[Skill, str] | None:
    """Return the skill that an order of the form `/NAME WORDS` calls for, and the words."""
    command = re.fullmatch(r"(?s)/(?P<name>[\w-]+)(?:\s+(?P<words>.*))?", order.strip())
    if not command:
        return None
    skill = discover(project).skills.get(command["name"].lower())
    if not skill:
        return None
    return skill, command["words"] or ""


def read(path: Path) -> Skill:
    """Read one SKILL.md, or raise a `SkillError` that says what is wrong with it."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise SkillError(f"it must be a file of at most {MAX_BYTES:,} bytes")
    text = inert(textfile.read_text(path).replace("\0", ""))
    front_matter = _FRONT_MATTER.match(text)
    if not front_matter:
        raise SkillError("it must start with a name and a description between two --- lines")
    fields = _parse_front_matter(front_matter[1])
    name = fields.get("name") or path.parent.name
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise SkillError(f"the name {name!r} must be up to 64 letters, digits and hyphens")
    if not fields.get("description"):
        raise SkillError("it has no description")
    return Skill(
        name=name.lower(),
        description=fields["description"][:MAX_DESCRIPTION],
        body=text[front_matter.end() :].strip(),
        folder=path.parent,
    )


def _parse_front_matter(text: str) -> dict[str, str]:
    """Return the fields whose values are text, each value on one line."""
    import yaml

    try:
        data = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # Many published skills have a bare colon in their description, which YAML forbids.
        data = dict(re.findall(r"(?m)^(name|description):(.*(?:\n[ \t]+.*)*)", text))
    if not isinstance(data, dict):
        return {}
    return {key: " ".join(value.split()) for key, value in data.items() if isinstance(value, str)}
