"""Go's harness: one package's tests, with a copy of its old code and one of its new linked in.

Calls are replayed on the copies, so that neither sees what the tests did to the package.
"""

import json
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from kourai_tui.forge.store import Entry, Store
from kourai_tui.proof.examples.compiled import callers
from kourai_tui.proof.examples.compiled.callers import Definition, functions_among
from kourai_tui.proof.examples.compiled.go_module import HELPER, GoModule, importing_helper
from kourai_tui.proof.examples.compiled.harness import (
    NOTHING_TO_CALL,
    CannotCompareError,
    Harness,
    Replayable,
)
from kourai_tui.proof.examples.values import Value
from kourai_tui.proof.languages.language import Splice, insertion, spliced, text
from kourai_tui.proof.languages.source import Function, ParsedFile

_HELPER_SOURCES = Path(__file__).with_name("go_package")
_MOST_FUNCTIONS = 80
_REACHES_OUT = re.compile(
    r"\bos\.(Ch|Create|Link|Mkdir|OpenFile|Re[mn]|Start|Symlink|Trunc|Write|Find|(Set|Unset|Clear)env)"
    r"|\b(exec|syscall|unix)\.\w+\(|\bioutil\.(Write|Temp)|\bnet\.(Dial|Listen|Lookup)"
    r"|\bhttp\.(Get|Head|Post|PostForm|ListenAndServe)\("
)


def harness(store: Store, base: str, tip: str, changed: Sequence[str], scratch: Path) -> Harness:
    """The harness for the package with tests that has the most of the `changed` paths. It blocks.

    `changed` has a path once for each part of the change.
    """
    new = GoModule.around(store, tip, changed[0])
    old = GoModule(store, base, new.folder, new.name)
    folders = Counter(map(posixpath.dirname, changed))
    folder = next((each for each, _ in folders.most_common() if new.has_tests(each)), None)
    if folder is None:
        raise CannotCompareError("the changed packages have no tests of their own")
    copied = {module: module.leading_to_changes(folder, old, new) for module in (old, new)}
    before, after = (module.declarations(copied[module]) for module in (old, new))
    lost = callers.lacking_in(after, before)
    gained = callers.lacking_in(before, after)
    if any(_gave_values_a_meaning(each, gained) for each in lost):
        raise CannotCompareError("a type or a list of constants changed, so values do not compare")
    outward = callers.reaching_out(_REACHES_OUT, [*before, *after])
    earlier = {each.name: each for each in functions_among(old.declarations([folder]))}
    reaching = functions_among(callers.leading_to([*gained, *lost], after))
    reached = callers.reached_by(gained, after)
    functions = [
        Replayable(function, _parameters(function)[0], "." in function.name, reached[function])
        for function in reaching
        if function.source in new.sources(folder) and function.name not in outward
        if function.name in earlier and _is_called_alike(earlier[function.name], function)
    ][:_MOST_FUNCTIONS]
    if not functions:
        raise CannotCompareError(NOTHING_TO_CALL)

    files: dict[str, bytes | Entry] = {
        posixpath.join(new.folder, HELPER, path.name): path.read_bytes()
        for path in _HELPER_SOURCES.glob("*.go")
    }
    names = [each.function.name for each in functions]
    files |= old.copies(copied[old], "Old", folder, names)
    files |= new.copies(copied[new], "New", folder, names)
    files |= _recording(new, folder, functions)
    lost_names = {each.name for each in functions_among(lost)}
    program = shlex.quote(str(scratch / "tests"))
    enter = f"cd ./{shlex.quote(folder)}"
    # Optimising takes the compiler longer than the calls take.
    plain = "-N -l -dwarf=false"
    quick = f"-vet=off -ldflags='-s -w' -gcflags='{plain}' -gcflags='.../kourai_...={plain}'"
    return Harness(
        files,
        functions,
        edited=[each for each in functions_among(gained) if each.name in lost_names],
        record=f"{enter} && go test -c {quick} -o {program} . && {program}",
        replay=f"{enter} && {program}",
        encoded=_as_json,
    )


def _as_json(value: Value) -> str:
    return json.dumps(value, default=lambda each: dict(vars(each)))


def _gave_values_a_meaning(lost: Definition, gained: Sequence[Definition]) -> bool:
    """Whether the same data may stand for something else, now that the declaration has changed."""
    successors = [each for each in gained if each.names & lost.names]
    if lost.node.type == "type_spec":
        kinds = {
            kind.type
            for each in (lost, *successors)
            if (kind := each.node.child_by_field_name("type"))
        }
        return bool(successors) and kinds not in ({"struct_type"}, {"interface_type"})
    return bool(successors) and lost.node.type == "const_declaration" and "iota" in lost.words


def _parameters(function: Function) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names and the types of the receiver and the parameters. A missing name is `_`."""
    return _names_and_types(function, "receiver", "parameters")


def _names_and_types(function: Function, *fields: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    names: list[str] = []
    types: list[str] = []
    for listed in filter(None, map(function.node.child_by_field_name, fields)):
        for each in listed.named_children if listed.type == "parameter_list" else [listed]:
            if each.type == "comment":
                continue
            is_declared = each.type.endswith("parameter_declaration")
            own = list(map(text, each.children_by_field_name("name"))) if is_declared else []
            kind = text(each.child_by_field_name("type") if is_declared else each)
            kind = "".join(kind.split()).replace("interface{}", "any")
            for name in own or ["_"]:
                names.append(name)
                types.append(f"[]{kind}" if each.type.startswith("variadic") else kind)
    return tuple(names), tuple(types)


def _is_called_alike(old: Function, new: Function) -> bool:
    """Whether one call suits both, and reflection can make it."""
    old_names, old_types = _parameters(old)
    new_names, new_types = _parameters(new)
    is_generic = any(each.node.child_by_field_name("type_parameters") for each in (old, new))
    is_generic = is_generic or "[" in text(new.node.child_by_field_name("receiver"))
    if is_generic or new.name in ("init", "main", "_") or old_types != new_types:
        return False
    returns_alike = _names_and_types(old, "result")[1] == _names_and_types(new, "result")[1]
    return returns_alike and "_" not in new_names and callers.keeps_places(old_names, new_names)


def _recording(module: GoModule, folder: str, functions: Sequence[Replayable]) -> dict[str, bytes]:
    """The package's files with the functions noting their calls, and a test file that replays."""
    package = module.package_name(folder)
    is_importable = package != "main" and "internal" not in folder.split("/")
    splices: dict[ParsedFile, list[Splice]] = {}
    for number, each in enumerate(functions):
        function = each.function
        is_public = is_importable and all(word[:1].isupper() for word in function.name.split("."))
        arguments = [str(number), json.dumps(is_public), *(f"&{name}" for name in each.parameters)]
        note = insertion(function.body.start_byte + 1, f"{HELPER}.Note({', '.join(arguments)});")
        first = [importing_helper(function.source, module)]
        splices.setdefault(function.source, first).append(note)
    files = {source.path: spliced(source.data, edits) for source, edits in splices.items()}
    copy = module.import_path(folder)
    files[posixpath.join(folder, "kourai_test.go")] = (
        f'package {package}\nimport ("{module.name}/{HELPER}"; '
        f'_ "{copy}/kourai_old"; _ "{copy}/kourai_new")\nfunc init() {{ {HELPER}.Replay() }}\n'
    ).encode()
    return files
