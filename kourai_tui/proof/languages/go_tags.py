"""Finds the build tag, such as `integration`, without which a file of Go tests is not run."""

import re
from collections.abc import Callable, Iterator

from kourai_tui.proof.languages.language import Feature
from kourai_tui.proof.languages.source import ParsedFile

_CONSTRAINT = re.compile(r"(?m)^//go:build (.+)")
_NEGATED = re.compile(r"!\s*(\([^)]*\)|[\w.]+)")
# The toolchain sets these, but for the last two, which by custom keep a file out of every build.
_NO_SWITCH = re.compile(
    r"go1\.\d+|goexperiment\..*|gc|gccgo|cgo|race|[am]san|unix|aix|android|darwin|dragonfly|hurd"
    r"|(free|net|open)bsd|illumos|ios|js|linux|plan9|solaris|wasip1|windows|zos|wasm|386(\..*)?"
    r"|(amd64|arm|loong64|mips|ppc64|riscv64|s390x)(64|le|64le|be)?(\..*)?|ignore|tools"
)


def tags_of(source: ParsedFile, read: Callable[[str], bytes]) -> Iterator[Feature]:
    """The project's own tags that a test file asks for. It blocks."""
    constraint = _CONSTRAINT.search(source.data.decode(errors="replace"))
    if not (constraint and source.path.endswith("_test.go")):
        return
    manifest = source.language.manifest_above(source.path, read)
    module = str(manifest.parent) if manifest else "."
    for tag in re.findall(r"[\w.]+", _NEGATED.sub("", constraint[1])):
        if not _NO_SWITCH.fullmatch(tag):
            yield Feature(tag, module)
