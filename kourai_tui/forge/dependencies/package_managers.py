"""The table of package managers: how to recognise each, and how it installs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Ecosystem = Literal["python", "rust", "go", "node"]


@dataclass(frozen=True)
class PackageManager:
    """One package manager.

    In `steps` and the variables, `{python}` is the user's interpreter, `{target}` the new
    environment and `{cache}` Kourai's download cache. The word `{selection}` stands for the
    arguments that choose what to install, and `{unlocked}` for the requirements files that ask for
    more than the project's own list. A step that is given none of those is left out.

    Attributes:
        locks: Its lock files. One of them in a folder chooses it.
        sign: A pattern that chooses it when found in a manifest.
        steps: The commands that install, in order.
        for_user: The command that brings the user's own environment up to date.
        target: The environment's name, in the folder of the manifests.
        completes: Files that the install may write or add to, and without which nothing builds.
            They join the change even where the project had none.
        extra_option, group_option: How to ask for an extra, and for a dependency group.
        install_env: Variables for the steps.
        run_env: Variables for the steps, and for all that later runs in the environment.
    """

    name: str
    ecosystem: Ecosystem
    steps: tuple[tuple[str, ...], ...]
    for_user: str
    target: str
    locks: tuple[str, ...] = ()
    sign: str = ""
    completes: tuple[str, ...] = ()
    extra_option: str = ""
    group_option: str = ""
    install_env: Mapping[str, str] = field(default_factory=dict)
    run_env: Mapping[str, str] = field(default_factory=dict)


# Unlike `go mod tidy`, this keeps a requirement that no code imports yet. A workspace refuses it.
_GO_ADD_INDIRECT = """\
go list -mod=mod -modcacherw -e -deps "$@" >/dev/null
go list -mod=mod -modcacherw -e -deps -test ./... >/dev/null
true"""

# Where nothing chooses one, the last of its ecosystem serves.
PACKAGE_MANAGERS = (
    PackageManager(
        "uv",
        "python",
        locks=("uv.lock",),
        sign=r"(?m)^\[+tool\.uv\b",
        steps=(
            ("uv", "sync", "--all-packages", "--compile-bytecode", "{selection}"),
            ("uv", "pip", "install", "--compile-bytecode", "--python={target}", "{unlocked}"),
            # A requirements file may have moved a package from its locked version.
            ("uv", "sync", "--all-packages", "--compile-bytecode", "--inexact", "{selection}"),
        ),
        for_user="uv sync",
        target=".venv",
        extra_option="--extra",
        group_option="--group",
        install_env={"UV_CACHE_DIR": "{cache}/uv", "UV_LINK_MODE": "copy"},
        run_env={"UV_PROJECT_ENVIRONMENT": "{target}"},
    ),
    PackageManager(
        "Poetry",
        "python",
        locks=("poetry.lock",),
        sign=r"(?m)^\[+tool\.poetry\b",
        steps=(
            ("{python}", "-m", "venv", "--without-pip", "{target}"),
            # Poetry 1 needs the option to keep what is locked, and Poetry 2 refuses it.
            ("sh", "-c", "poetry lock --no-update 2>/dev/null || poetry lock"),
            ("poetry", "install", "--no-interaction", "--compile", "{selection}"),
        ),
        for_user="poetry install",
        target=".venv",
        extra_option="--extras",
        group_option="--with",
        install_env={"POETRY_CACHE_DIR": "{cache}/poetry", "VIRTUAL_ENV": "{target}"},
    ),
    PackageManager(
        "pip",
        "python",
        steps=(
            ("{python}", "-m", "venv", "{target}"),
            ("{target}/bin/python", "-m", "pip", "install", "{selection}"),
        ),
        for_user="pip install {selection}",
        target=".venv",
        install_env={"PIP_CACHE_DIR": "{cache}/pip", "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
    ),
    PackageManager(
        "pnpm",
        "node",
        locks=("pnpm-lock.yaml", "pnpm-workspace.yaml"),
        sign=r'"packageManager"\s*:\s*"pnpm',
        steps=(("pnpm", "install", "--no-frozen-lockfile", "--store-dir", "{cache}/pnpm"),),
        for_user="pnpm install",
        target="node_modules",
        # pnpm fetches the version of itself that the project names into its home.
        install_env={"NODE_ENV": "development", "PNPM_HOME": "{cache}/pnpm-home"},
    ),
    PackageManager(
        "yarn",
        "node",
        locks=("yarn.lock",),
        sign=r'"packageManager"\s*:\s*"yarn',
        steps=(("yarn", "install"),),
        for_user="yarn install",
        target="node_modules",
        install_env={
            "NODE_ENV": "development",
            "YARN_CACHE_FOLDER": "{cache}/yarn",
            "YARN_GLOBAL_FOLDER": "{cache}/yarn-global",
            "YARN_NODE_LINKER": "node-modules",
            "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
        },
    ),
    PackageManager(
        "npm",
        "node",
        locks=("package-lock.json", "npm-shrinkwrap.json"),
        steps=(("npm", "install", "--include=dev", "--no-audit", "--no-fund"),),
        for_user="npm install",
        target="node_modules",
        install_env={"npm_config_cache": "{cache}/npm", "npm_config_update_notifier": "false"},
    ),
    PackageManager(
        "cargo",
        "rust",
        locks=("Cargo.lock",),
        steps=(("cargo", "fetch"),),
        for_user="cargo fetch",
        target=".cargo-home",
        run_env={"CARGO_HOME": "{target}"},
    ),
    PackageManager(
        "go",
        "go",
        locks=("go.sum",),
        completes=("go.mod", "go.sum"),
        steps=(
            ("go", "mod", "download", "-modcacherw"),
            # Go records the checksum of a module only where that is named.
            ("go", "mod", "download", "-modcacherw", "{selection}"),
            ("sh", "-c", _GO_ADD_INDIRECT, "sh", "{selection}"),
        ),
        for_user="go mod download",
        target=".go-modules",
        install_env={"GOPATH": "{cache}/go"},
        run_env={"GOMODCACHE": "{target}"},
    ),
)
