"""Whether a Python import resolves in the project's own environment, or is declared."""

import ast
import contextlib
import functools
import os
import re
import subprocess
import sys
import tomllib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kourai_tui.agents.claims.project import ProjectFiles
from kourai_tui.agents.claims.report import Claim, Verdict
from kourai_tui.agents.validator_input.prose import Source

# Distributions whose name says nothing of the module's.
_PROVIDES = {
    "pil": "pillow", "cv2": "opencv", "sklearn": "scikit_learn", "skimage": "scikit_image",
    "bs4": "beautifulsoup4", "attr": "attrs", "git": "gitpython", "google": "protobuf",
    "crypto": "pycryptodome", "pkg_resources": "setuptools", "fitz": "pymupdf",
    "rest_framework": "djangorestframework", "_pytest": "pytest", "mysqldb": "mysqlclient",
}  # fmt: skip
_STANDARD = {*sys.stdlib_module_names, "annotationlib", "compression", "_typeshed", "__main__"}
_MANIFEST = re.compile(r"(^|/)(requirements[^/]*(/[^/]+)?\.(txt|in)|setup\.(py|cfg)|Pipfile)$")
_WHERE = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')"


class Imports:
    def __init__(self, project: ProjectFiles) -> None:
        self.project = project

    def claims(self, source: Source) -> Iterator[Claim]:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source.text.rstrip("\x1a\0").encode(errors="replace").decode())
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            tree = _import_lines(source.text)
        for node in _required(tree):
            if isinstance(node, ast.Import):
                found = [(f"import {a.name}", self._judge(a.name, [], source)) for a in node.names]
            else:
                module, names = "." * node.level + (node.module or ""), [a.name for a in node.names]
                text = f"from {module} import {', '.join(names)}"
                found = [(text, self._judge(module, names, source))]
            for text, verdict in found:
                yield Claim(source.path, node.lineno, node.col_offset + 1, "import", text, *verdict)

    def _judge(self, module: str, names: list[str], source: Source) -> Verdict:
        top, project = module.partition(".")[0], self.project
        if top in _STANDARD:
            return "confirmed", "in the standard library"
        path = module.lstrip(".").replace(".", "/")
        if not top:
            up = "../" * (len(module) - len(module.lstrip(".")) - 1)
            here = (project.start or project.root) / os.path.dirname(source.path)
            path = os.path.relpath(here / (up + path), project.root)
        if own := self._own(path):
            return self._holds(own, names)
        if not top:
            there = os.path.isdir(project.root / path)
            return ("confirmed", f"{path} exists") if there else ("refuted", f"no module {path}")
        if packages := self._own(top):
            # A generated or compiled module is on disk, but git ignores it.
            beside = (project.root / os.path.dirname(found) for found in packages)
            rest = path.partition("/")[2]
            if any(any(f.glob(f"{rest}.*")) or (f / rest).is_dir() for f in beside):
                return "confirmed", f"in the project's {top}"
            return "refuted", f"the project's {top} has no module {module}"
        if top in self._installed or top == "pytest":  # which Kourai lends to a project
            return "confirmed", "installed where the project's tests run"
        if f"/{path}/" in self._folders:
            return "confirmed", f"{path} is a folder of the project"
        if declared := self._declared_as(top, source):
            return "confirmed", f"{declared} is a declared dependency"
        return "refuted", f"{top} is not in the project, not installed for it and not declared"

    def _own(self, path: str) -> list[str]:
        endings = (".py", "/__init__.py", ".pyi", ".pyx")
        locate, root = self.project.locate, self.project.root
        found = ((p, p.removesuffix(path + end)) for end in endings for p in locate(path + end))
        # A module inside a package is not importable by its last name alone.
        return [p for p, top in found if not (top and (root / top / "__init__.py").exists())]

    def _holds(self, paths: list[str], names: list[str]) -> Verdict:
        missing = ""
        for path in paths:
            code = self.project.code(path)
            open_ended = re.search(r"import \*|__getattr__|globals\(\)|sys\.modules", code)
            absent = [
                name
                for name in names
                if name != "*"
                and not re.search(rf"\b{name}\b", code)
                and not self._own(f"{os.path.dirname(path)}/{name}".lstrip("/"))
                and not os.path.isdir(self.project.root / os.path.dirname(path) / name)
            ]
            if open_ended or not absent:
                return "confirmed", f"at {path}"
            missing = f"{path} has no {absent[0]}"
        return "refuted", missing

    @functools.cached_property
    def _folders(self) -> str:
        return "\n".join({f"/{os.path.dirname(p)}/" for p in self.project.files if ".py" in p})

    def _declared_as(self, top: str, source: Source) -> str:
        script = re.search(r"(?ms)^# /// script$(.*?)^# ///$", source.text[:5000])
        wanted = {top.lower(), _PROVIDES.get(top.lower(), "")} - {""}
        for name in (
            *self._declared,
            *re.findall(r"""["'](\w[\w.-]*)""", script[1] if script else ""),
        ):
            plain = re.sub(r"[-.]", "_", name.lower())
            bare = re.sub(r"^(python_|py_?)|_(python|py|binary|sdk|headless)(?=_|$)", "", plain)
            if wanted & {plain, bare} or (top in ("google", "azure") and plain.startswith(top)):
                return str(name)
        return ""

    @functools.cached_property
    def _declared(self) -> list[str]:
        rows: list[str] = []
        for path in self.project.files:
            if os.path.basename(path) == "pyproject.toml":
                with contextlib.suppress(tomllib.TOMLDecodeError):
                    rows += _requirements(tomllib.loads(self.project.text(path)))
            elif _MANIFEST.search(path):
                rows += re.split(r"""[\n"']""", self.project.text(path))
        return [found[1] for row in rows if (found := re.match(r"\s*(\w[\w.-]*)", row))]

    @functools.cached_property
    def _installed(self) -> set[str]:
        """Read from the folders, since starting the environment would run its `.pth` files."""
        names: set[str] = set()
        for site in self._sites():
            folders = [site]
            for file in site.glob("*.pth"):
                with contextlib.suppress(OSError):
                    rows = file.read_text(errors="replace").splitlines()
                    folders += [site / row for row in rows if row and not row.startswith("import")]
            for file in site.glob("__editable__*finder.py"):
                with contextlib.suppress(OSError):
                    names.update(re.findall(r"'(\w+)': '/", file.read_text(errors="replace")))
            for folder in folders:
                with contextlib.suppress(OSError, ValueError):
                    names.update(name.partition(".")[0] for name in os.listdir(folder))
        return names

    def _sites(self) -> list[Path]:
        from kourai_tui.sandbox import environment

        root, python = self.project.root, self.project.python
        if isinstance(python, str):
            python = environment.find_python(self.project.start or root, root, python)
        prefix = python.parent.parent
        sites = [*prefix.glob("lib*/python*/site-packages"), prefix / "Lib" / "site-packages"]
        if (file := prefix / "pyvenv.cfg").is_file():
            if not re.search(r"(?i)system-site-packages\s*=\s*true", file.read_text("latin-1")):
                return sites
            base = python.resolve().parent.parent
            return [*sites, *base.glob("lib*/python*/*-packages")]
        if not python.is_relative_to(root):  # a program in the project is the project's code
            with contextlib.suppress(OSError, subprocess.SubprocessError):
                command = [str(python), "-I", "-S", "-c", _WHERE]
                env = {name: os.environ.get(name, "") for name in ("PATH", "HOME")}
                done = subprocess.run(command, cwd="/", env=env, capture_output=True, timeout=10)
                sites += map(Path, os.fsdecode(done.stdout).splitlines())
        return sites


def _required(tree: ast.Module) -> Iterator[ast.Import | ast.ImportFrom]:
    """Leaves out imports that the code expects may fail, or makes on some platforms only."""
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node
        elif not (isinstance(node, ast.expr) or _is_guard(node)):
            waiting += ast.iter_child_nodes(node)


def _is_guard(node: ast.AST) -> bool:
    if isinstance(node, ast.Try):
        caught = (ast.dump(each.type) if each.type else "Import" for each in node.handlers)
        return any(re.search("Import|ModuleNot|'Exception'", names) for names in caught)
    return isinstance(node, ast.If) and bool(
        re.search("platform|version_info", ast.dump(node.test))
    )


def _import_lines(text: str) -> ast.Module:
    """The top-level imports of a file that this Python cannot parse."""
    plain = r"(?:from [\w.]+ )?import [\w.]+(?:, [\w.]+)*"
    rows = (found[0] if (found := re.match(plain, row)) else "" for row in text.split("\n"))
    try:
        return ast.parse("\n".join(rows))
    except SyntaxError:
        return ast.parse("")


def _requirements(table: Any, inside: bool = False) -> Iterator[str]:
    """Each string and key beneath a key that speaks of dependencies, whichever tool's it is."""
    if isinstance(table, dict):
        for key, value in table.items():
            yield from [key] * (inside and not isinstance(value, list))
            yield from _requirements(value, inside or "dependenc" in key or key == "requires")
    elif isinstance(table, list) and inside:
        yield from (item for item in table if isinstance(item, str))
