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
_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)


class SkillError(KouraiError):
    """A SKILL.md cannot be used."""


@dataclass(frozen=True)
class Skill:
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
    """`problems` has a line for each skill that could not be read."""

    skills: dict[str, Skill]
    problems: tuple[str, ...]


def discover(project: Path) -> FoundSkills:
    """The project's skills and the user's. Where names clash, the user's own wins."""
    homes = [(project / name, True) for name in reversed(IN_PROJECT)]
    homes += [(Path.home() / ".agents/skills", False), (paths.config_dir() / "skills", False)]
    skills, problems = {}, []
    for home, in_project in homes:
        for path in sorted(home.glob("*/SKILL.md")):
            try:
                if in_project and not Path(os.path.realpath(path)).is_relative_to(
                    project.resolve()
                ):
                    raise SkillError("it is a link that leads out of the project")
                skill = read(path)
                skills[skill.name] = skill
            except (SkillError, OSError) as error:
                problems.append(f"{path} was skipped: {error}.")
    return FoundSkills(dict(sorted(skills.items())), tuple(problems))


def invoked(order: str, project: Path) -> tuple[Skill, str] | None:
    """The skill that an order of the form `/NAME WORDS` calls for, and its words."""
    found = re.fullmatch(r"(?s)/([\w-]+)(?:\s+(.*))?", order.strip())
    skill = discover(project).skills.get(found[1].lower()) if found else None
    return (skill, found[2] or "") if found and skill else None


def read(path: Path) -> Skill:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise SkillError(f"it must be a file of at most {MAX_BYTES:,} bytes")
    text = inert(textfile.read_text(path).replace("\0", ""))
    if not (front := _FRONT.match(text)):
        raise SkillError("it must start with a name and a description between two --- lines")
    fields = _fields(front[1])
    name, description = fields.get("name") or path.parent.name, fields.get("description", "")
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise SkillError(f"the name {name!r} must be up to 64 letters, digits and hyphens")
    if not description:
        raise SkillError("it has no description")
    return Skill(name.lower(), description[:1024], text[front.end() :].strip(), path.parent)


def _fields(front: str) -> dict[str, str]:
    import yaml

    try:
        data = yaml.load(front, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # Many published skills have a bare colon in their description, which YAML forbids.
        data = dict(re.findall(r"(?m)^(name|description):(.*(?:\n[ \t]+.*)*)", front))
    pairs = data.items() if isinstance(data, dict) else ()
    return {key: " ".join(value.split()) for key, value in pairs if isinstance(value, str)}
