"""Copies the modules of `boot/` to where the project's own Python will import them."""

import functools
import importlib.util
import shutil
from pathlib import Path

_SOURCE = Path(__file__).with_name("boot")
# Lent to an interpreter that has no pytest, in place of installing anything into it.
_LENT_PACKAGES = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")


def install_boot(scratch: Path) -> Path:
    """Put the boot modules in `scratch`, afresh if project code has changed them.

    Returns their folder. Its subfolder `lent` holds links to Kourai's own pytest.
    """
    boot = scratch / "boot"
    if boot.is_symlink():
        boot.unlink()
    elif _is_intact(boot):
        return boot
    shutil.rmtree(boot, ignore_errors=True)
    (boot / "lent").mkdir(parents=True)
    for module in _modules():
        shutil.copy(module, boot)
    for path in _lent_paths():
        (boot / "lent" / path.name).symlink_to(path)
    return boot


def _modules() -> list[Path]:
    """Return the modules to copy: all but `__init__.py`."""
    return list(_SOURCE.glob("[a-z]*.py"))


def _is_intact(boot: Path) -> bool:
    """Whether the folder holds exactly what `install_boot` puts there."""
    try:
        originals = {module.name: module.read_bytes() for module in _modules()}
        copies = {path.name: path.read_bytes() for path in boot.iterdir() if path.name != "lent"}
        links = {path.name: path.readlink() for path in (boot / "lent").iterdir()}
    except OSError:
        return False
    return copies == originals and links == {path.name: path for path in _lent_paths()}


@functools.cache
def _lent_paths() -> list[Path]:
    """Return the code and the metadata of each lent package, in Kourai's own environment."""
    paths: list[Path] = []
    for name in _LENT_PACKAGES:
        spec = importlib.util.find_spec(name)
        if not spec or not spec.origin:
            continue
        code = Path(spec.origin)
        if spec.submodule_search_locations:
            code = code.parent
        paths += [code, *code.parent.glob(f"{name}-*.dist-info")]
    return paths
