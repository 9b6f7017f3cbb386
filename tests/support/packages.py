"""Wheels and npm tarballs made on the spot, and an order that adds one of them to the shop."""

import io
import json
import os
import tarfile
import zipfile

from tests.support.model_server import Reply, call
from tests.support.orders import TOTALS_PY, WRITE_WITNESS, routing
from tests.support.repos import BUGGY

INSTALL = call("install_dependencies")
CENTS = "def nearest(amount):\n    return round(amount, 2)\n"
USES_CENTS = "    from cents import nearest\n\n    return nearest(sum(prices))\n"


def make_wheel(folder, name, code):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-1.0-py3-none-any.whl"
    info = f"{name}-1.0.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{name}.py", code)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{info}/RECORD", "")
    return path


def tarball(name, code):
    """The bytes of an npm package."""
    files = {"package.json": json.dumps({"name": name, "version": "1.0.0"}), "index.js": code}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def local_index(folder):
    """The variables with which pip finds `cents` in `folder`, and asks no registry."""
    make_wheel(folder, "cents", CENTS)
    return {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}


def script_new_dependency(server, *then):
    """Techne fixes the shop's rounding with a package, and then makes the calls in `then`."""
    version = 'version = "1"\n'
    edits = [
        call("read_file", path=TOTALS_PY),
        call("read_file", path="pyproject.toml"),
        call("edit_file", path=TOTALS_PY, old_string=BUGGY, new_string=USES_CENTS),
        call(
            "edit_file",
            path="pyproject.toml",
            old_string=version,
            new_string=f'{version}dependencies = ["cents"]\n',
        ),
        WRITE_WITNESS,
    ]
    server.script("hephaestus", routing("techne, dokimasia"))
    server.script("techne", Reply(calls=[*edits, *then]), "`total` rounds with `cents`.")
