"""Rust's harness: one crate with its old code behind a switch, and a test for each function."""

import codecs
import json
import posixpath
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from kourai_tui.forge.store import Store
from kourai_tui.proof.examples.compiled import callers, rust_items
from kourai_tui.proof.examples.compiled.callers import Definition
from kourai_tui.proof.examples.compiled.harness import (
    NOTHING_TO_CALL,
    CannotCompareError,
    Harness,
    Replayable,
)
from kourai_tui.proof.examples.compiled.rust_calls import TEST_PREFIX, RustCall, call_of
from kourai_tui.proof.examples.compiled.rust_old import OldCode
from kourai_tui.proof.examples.compiled.rust_types import RustTypes
from kourai_tui.proof.examples.values import Value
from kourai_tui.proof.languages.known import BY_ECOSYSTEM
from kourai_tui.proof.languages.language import Splice, insertion, spliced
from kourai_tui.proof.languages.source import ParsedFile, parse

_RUST = BY_ECOSYSTEM["rust"]
_HELPER_SOURCES = Path(__file__).with_name("rust_module")
_MOST_FUNCTIONS = 30
_MOST_TEST_PROGRAMS = 2
# Of a larger crate, only the changed files are read.
_MOST_BYTES = 600_000
_TEST_PROGRAM = re.compile(r"tests/([\w-]+)(/main)?\.rs")
_STRICT_LINT = re.compile(rb"(?m)^(\s*#!?\[(?:cfg_attr\(.*,\s*)?)(?:deny|forbid)\([^()]*\)")
_LENIENT = b"allow(warnings, unused)"
_REACHES_OUT = re.compile(
    r"\bfs::(write|remove|create|rename|copy|set_|hard_link)|\bFile::(create|options)|\bOpenOptions"
    r"|\bCommand::new|\b(Tcp|Udp|Unix)(Stream|Listener|Socket)|\benv::(set|remove)_|\blibc::"
)


def harness(store: Store, base: str, tip: str, changed: Sequence[str], scratch: Path) -> Harness:
    """The harness for the crate that holds the `changed` paths. It blocks."""
    crates = {f"/{path}".rpartition("/src/")[0].strip("/") for path in changed}
    crate = crates.pop()
    old_texts, texts = (_texts(store, tree, crate) for tree in (base, tip))
    root = next((each for each in ("src/lib.rs", "src/main.rs") if each in texts), None)
    if crates or not root or "Cargo.toml" not in texts:
        raise CannotCompareError("the change is not within the `src` folder of one crate")
    sources = _sources(crate, root, texts, old_texts)
    before, after = (
        [each for source in version for each in rust_items.definitions(source)]
        for version in (_sources(crate, root, old_texts, texts), sources)
    )
    old_code = OldCode(before, after)
    types = RustTypes(after)
    calls = list(_calls(old_code, before, after, types))[:_MOST_FUNCTIONS]
    if not calls:
        raise CannotCompareError(NOTHING_TO_CALL)

    splices: dict[str, list[Splice]] = defaultdict(list)
    for number, call in enumerate(calls):
        splices[call.function.path] += call.splices(number)
    signatures = " ".join(f"{call.function.name} {_signature(call)}" for call in calls)
    for definition, code in types.implementations(frozenset(re.findall(r"\w+", signatures))):
        splices[definition.source.path].append(insertion(definition.node.end_byte, f" {code} "))
    for path, edits in old_code.splices().items():
        splices[path] += edits
    files = {each.path: spliced(each.data, splices[each.path]) for each in sources}
    files = {path: _STRICT_LINT.sub(rb"\1" + _LENIENT, data) for path, data in files.items()}
    helper = _helper(crate, {each: files[each] for each in splices})
    top = posixpath.join(crate, root)
    files[top] = b"#![%s] %s%s" % (_LENIENT, files[top].removeprefix(codecs.BOM_UTF8), helper)

    reached = callers.reached_by([*old_code.switched, *callers.lacking_in(before, after)], after)
    cargo = f"cd ./{shlex.quote(crate)} && cargo test --offline --no-fail-fast"
    cargo += " --lib" if root == "src/lib.rs" else " --bins"
    return Harness(
        {each.path: files[each.path] for each in sources if files[each.path] != each.data},
        [
            Replayable(
                each.function,
                (*each.parameters,),
                "self" in each.parameters,
                reached[each.function],
            )
            for each in calls
        ],
        old_code.edited,
        record=cargo + "".join(f" --test {name}" for name in _test_programs(texts, calls)),
        replay=f"{cargo} {TEST_PREFIX} -- --test-threads=1",
        encoded=_encoded,
    )


def _texts(store: Store, tree: str, crate: str) -> dict[str, bytes]:
    """The crate's manifest, source and tests, by their paths within it."""
    prefix = posixpath.join(crate, "")
    wanted = tuple(prefix + each for each in ("src/", "tests/", "Cargo.toml"))
    entries = store.entries(tree, (".rs", "Cargo.toml"))
    entries = {path: entry for path, entry in entries.items() if path.startswith(wanted)}
    blobs = store.read(entries.values())
    return {path.removeprefix(prefix): blobs.get(entry.sha, b"") for path, entry in entries.items()}


def _sources(
    crate: str, root: str, texts: Mapping[str, bytes], others: Mapping[str, bytes]
) -> list[ParsedFile]:
    """The files of the library, or else of the program. `others` is the other version."""
    paths = [
        path
        for path in texts
        if path.startswith("src/") and not _RUST.test_file.search(path)
        if path == root or not path.startswith(("src/main.rs", "src/bin/"))
    ]
    shared = [path for path in paths if path != root and texts[path] == others.get(path)]
    if sum(len(texts[path]) for path in shared) > _MOST_BYTES:
        paths = [path for path in paths if path not in shared]
    return [parse(_RUST, posixpath.join(crate, path), texts[path]) for path in paths]


def _calls(
    old_code: OldCode, before: Sequence[Definition], after: Sequence[Definition], types: RustTypes
) -> Iterator[RustCall]:
    """The calls that both versions take, and that may reach old code: the nearest first."""
    outward = callers.reaching_out(_REACHES_OUT, [*before, *after])
    unlike = set(callers.lacking_in(before, after)).difference(old_code.switched)
    for each in callers.leading_to(old_code.switched, after):
        function = each.function if each not in unlike else None
        if function and function.name not in outward and (call := call_of(function, types)):
            yield call


def _signature(call: RustCall) -> str:
    function = call.function
    return function.source.data[function.start : function.body.start_byte].decode(errors="replace")


def _helper(crate: str, files: Mapping[str, bytes]) -> bytes:
    """The module that records and replays, which knows the lines of these files' own tests."""
    tests = [
        f"({json.dumps(path.removeprefix(crate).lstrip('/'), ensure_ascii=False)}, "
        f"{node.start_point.row + 1}, {node.end_point.row + 1})"
        for path, data in files.items()
        if b"test" in data
        for node in parse(_RUST, path, data).root.children
        if _RUST.is_own_test(node)
    ]
    code = "".join(path.read_text() for path in sorted(_HELPER_SOURCES.glob("*.rs")))
    table = f"const TESTS: &[(&str, u32, u32)] = &[{', '.join(tests)}];"
    return f"\nmod kourai_examples {{\n{code}{table}\n}}\n".encode()


def _test_programs(texts: Mapping[str, bytes], calls: Collection[RustCall]) -> list[str]:
    """Those in `tests` that name the functions most often. Each takes a build of its own."""
    names = {call.function.short_name.encode() for call in calls}
    names |= {b"parse", b"to_string"} if names & {b"from_str", b"fmt"} else set()
    programs = {found[1] for path in texts if (found := _TEST_PROGRAM.fullmatch(path))}
    mentions = Counter[str]()
    for path, data in texts.items():
        program = re.split(r"[/.]", path.removeprefix("tests/"))[0]
        if path.startswith("tests/") and program in programs:
            mentions[program] += sum(word in names for word in re.findall(rb"\w+", data))
    manifest = texts["Cargo.toml"]
    if b"required-features" in manifest:  # Cargo refuses to be asked for a program that lacks one
        mentions = Counter({k: n for k, n in mentions.items() if f'"{k}"'.encode() not in manifest})
    return [name for name, _ in (+mentions).most_common(_MOST_TEST_PROGRAMS)]


def _encoded(value: Value) -> str:
    """A value as words that the helper reads without a parser of JSON."""
    plain = str(value.plain).lower() if value.kind == "bool" else str(value.plain)
    words = [value.kind, _hex("" if value.plain is None else plain)]
    words += [str(len(value.keys)), *map(_hex, value.keys)]
    words += [str(len(value.items)), *map(_encoded, value.items)]
    words += ["private", _encoded(value.private)] if value.private else ["public"]
    return " ".join(words)


def _hex(text: str) -> str:
    return text.encode(errors="replace").hex()
