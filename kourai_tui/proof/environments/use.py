"""Points a private copy, and the commands that run in it, at the environments that Kourai built."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from kourai_tui.proof.environments.built import BuiltEnvironment
from kourai_tui.sandbox.workspace import Workspace


def sources(
    project_root: Path, linked: Sequence[str], built: Sequence[BuiltEnvironment]
) -> dict[str, Path]:
    """Each ignored path that a copy gets, with the folder that it comes from."""
    found = dict.fromkeys(linked, project_root)
    for each in built:
        for path in each.installed:
            found[path] = each.source
    return found


def python_among(built: Sequence[BuiltEnvironment]) -> Path | None:
    """The interpreter of the built environment for Python, if there is one."""
    for each in built:
        if each.manifests.ecosystem == "python":
            return each.target / "bin" / "python"
    return None


def with_variables(
    workspace: Workspace, built: Sequence[BuiltEnvironment], active: Sequence[BuiltEnvironment]
) -> Workspace:
    """The workspace in which all of `built` can be read, and those in `active` are in use."""
    if not built:
        return workspace
    env = dict(workspace.env)
    # The sandbox and `sitecustomize` read these two.
    env["KOURAI_ENVIRONMENTS"] = os.pathsep.join(str(each.folder) for each in built)
    env["KOURAI_BUILT_FROM"] = os.pathsep.join(str(each.source) for each in built)
    for each in active:
        env.update(each.variables)
    return dataclasses.replace(workspace, env=env)
