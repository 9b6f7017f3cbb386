"""The examples of Go and Rust, built by the real toolchains and replayed in the real sandbox.

Each change has many functions, so that one build serves all the checks on it.
"""

import asyncio

import pytest

from kourai_tui.forge.project import Project
from kourai_tui.proof.examples import compare
from kourai_tui.proof.examples.compiled.experiment import compare_in_one_build
from kourai_tui.proof.runners.runs import Caps
from kourai_tui.proof.shape import shape_of
from kourai_tui.proof.trial import Trial
from kourai_tui.state.settings import Settings
from tests.support.orders import kourai
from tests.support.programs import needs_cargo, needs_go
from tests.support.repos import RUSTUP, make_repo, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("go_cache")]

# The signature: (the old body, the new one, the test's calls)
GO_BREAKS = {
    "Cost(grams int) int": ("return band(grams) * 5", "return band(grams) * 5", "Cost(200)"),
    "Fee(n int) int": ("return rate.Of(n)", "return rate.Of(n)", "Fee(3)"),
    "Median(xs []int) int": (
        "c := append([]int(nil), xs...); sort.Ints(c); return c[len(c)/2]",
        "return xs[len(xs)/2]",
        "Median([]int{1, 2, 3})",
    ),
    "Parse(s string) (int, error)": (
        "return strconv.Atoi(strings.TrimSpace(s))",
        "return strconv.Atoi(s)",
        'Parse("7")',
    ),
    "Size(s string) int": ("return len([]rune(s))", "return len(s)", 'Size("ab")'),
    "(c *Cart) Add(n int)": ("c.Total += n", "c.Total = n", "(&Cart{}).Add(2)"),
}
GO_REFACTORS = {
    "Keys(m map[string]int) (r []string)": (
        "for k := range m { r = append(r, k) }; return",
        "for k := range m { r = append(r, k) }; sort.Strings(r); return",
        'Keys(map[string]int{"a": 1, "b": 2})',
    ),
    "Pad(n int) (s string)": (
        'for i := 0; i < n; i++ { s += " " }; return',
        'return strings.Repeat(" ", n)',
        "Pad(2)",
    ),
    "Evens(xs ...int) []int": (
        "r := []int{}; for _, x := range xs { if x%2 == 0 { r = append(r, x) } }; return r",
        "var r []int; for _, x := range xs { if x&1 == 0 { r = append(r, x) } }; return r",
        "Evens(1, 2)",
    ),
    "Third(x float32) float32": ("return x / 3", "return x * (1.0 / 3)", "Third(5)"),
    "Check(n int) (int, error)": (
        "if n < 0 { return -1, strconv.ErrRange }; return n, nil",
        "if n >= 0 { return n, nil }; return 0, strconv.ErrSyntax",
        "Check(1)",
    ),
    "Steps(by int) (n int)": (
        "for i := 0; i < 9; i += by { n++ }; return",
        "for i := 9; i > 0; i -= by { n++ }; return",
        "Steps(3)",
    ),
    "Shout(s string) string": ("return up(s)", "return up(strings.TrimSpace(s))", 'Shout(" a")'),
    "up(s string) string": (
        "return strings.ToUpper(strings.TrimSpace(s))",
        "return strings.ToUpper(s)",
        "",
    ),
    "Scaled(n int) int": ("return n * scale", "return scale * n", "Scaled(2)"),
    "Save(path string) error": ("return os.Remove(path)", "return os.RemoveAll(path)", ""),
}
GO_REST = """
type Cart struct{ Total int }
var scale, _, _ = 1, flag.Bool("loud", false, ""), os.Args
func band(grams int) int { if grams > 1000 { return 2 }; return 1 }
"""


def go_project(side):
    functions = GO_BREAKS | GO_REFACTORS
    imports = 'import ("flag"; "os"; "sort"; "strconv"; "strings"; "shop/internal/rate")\n'
    code = "".join(f"func {head} {{ {row[side]} }}\n" for head, row in functions.items())
    calls = "\n".join(row[2] for row in functions.values())
    comparison = (">", ">=")[side]
    return {
        "go.mod": "module shop\n\ngo 1.12\n",
        "shop.go": f"package shop\n{imports}{code}{GO_REST.replace('>', comparison)}",
        "internal/rate/rate.go": "package rate\n"
        f"func Of(n int) int {{ if n {comparison} 4 {{ return 1 }}; return 0 }}\n",
        "shop_test.go": 'package shop\nimport "testing"\nfunc init() { scale = 2 }\n'
        f"func TestAll(t *testing.T) {{\n{calls}\n}}\n",
    }


RUST = {
    "pub fn sums(xs: &[i32], n: usize) -> Vec<i32>": (
        "xs.chunks(n).map(|c| c.iter().sum()).collect()",
        "xs.chunks_exact(n).map(|c| c.iter().sum()).collect()",
        "sums(&[1, 2, 3, 4], 2)",
    ),
    "pub fn shorten(title: &str, most: usize) -> String": (
        "title.chars().take(most).collect()",
        "String::from(&title[..most.min(title.len())])",
        'shorten("ok", 3)',
    ),
    "pub fn allowed(n: u32) -> bool": ("n < LIMIT", "n < LIMIT", "allowed(3)"),
    "pub fn fill(cart: &mut Cart, size: Size) -> Result<(), ()>": (
        "if let Size::Big(n) = size { cart.total += n }; Ok(())",
        "if let Size::Big(n) = size { cart.total = n }; Ok(())",
        "fill(&mut Cart { total: 0, note: None }, Size::Big(2))",
    ),
    "pub fn shout(s: &str) -> String": ("up(s)", "up(s.trim())", 'shout(" a")'),
    "fn up(s: &str) -> String": ("s.trim().to_uppercase()", "s.to_uppercase()", ""),
    "pub fn third(x: f32) -> Option<f32>": ("Some(x / 3.0)", "Some(x * (1.0 / 3.0))", "third(5.0)"),
    "pub fn steps(by: u8) -> u8": (
        "let mut i = 0; while i < 9 { i += by }; i / by",
        "let mut i = 0; loop { i += by; if i > 8 { return i / by } }",
        "steps(3)",
    ),
}
# Each keeps its behaviour, through a helper that changes its signature or goes.
RUST_REST = (
    """const LIMIT: u32 = 50;
    fn scaled(n: u32) -> u32 { n * 2 }
    impl<'a> Cart<'a> {
        pub fn due(&self, mut tip: u32) -> u32 { tip += self.net(); scaled(tip) }
        fn net(&self) -> u32 { self.total }
    }""",
    """const LIMIT: u32 = 51;
    fn scaled(n: u32, by: u32) -> u32 { n * by }
    impl<'a> Cart<'a> {
        pub fn due(&self, extra: u32) -> u32 { scaled(self.total + extra, 2) }
    }""",
)
RUST_HEAD = """#![no_std]
#![deny(warnings)]
extern crate alloc;
use alloc::{string::String, vec::Vec};
pub struct Cart<'a> { pub total: u32, pub note: Option<&'a str> }
pub enum Size { Small, Big(u32) }
"""


def rust_project(side, edition):
    code = "".join(f"{head} {{ {row[side]} }}\n" for head, row in RUST.items())
    calls = "".join(f"let _ = {row[2]};\n" for row in RUST.values() if row[2])
    due = 'Cart { total: 1, note: Some("a") }.due(2);'
    return {
        ".gitignore": "target/\nCargo.lock\n",
        "Cargo.toml": f'[package]\nname = "shop"\nversion = "0.1.0"\nedition = "{edition}"\n',
        "src/lib.rs": f"{RUST_HEAD}{code}{RUST_REST[side]}\n"
        f"#[test]\nfn all() {{\n{calls}{due} }}\n",
    }


async def examples_of(root, before, after):
    project = Project(make_repo(root, before), Settings())
    forge = project.forge()
    forge.sync()
    write(forge.folder.path, after)
    trial = await asyncio.to_thread(Trial, project)
    if not trial.is_confined():
        pytest.skip("this machine has no sandbox")
    base = forge.state.base
    tip = forge.snapshot()
    parts = shape_of(project.diff(base, tip)).parts
    return await compare_in_one_build(trial, base, tip, parts, Caps(sound_seconds=30))


def names(examples):
    return {example.partition("(")[0] for example in examples}


@pytest.fixture(autouse=True)
def all_examples(monkeypatch):
    monkeypatch.setattr(compare, "_MOST_EXAMPLES", 1000)


@needs_go
@pytest.mark.thorough
async def test_only_a_difference_that_a_caller_would_meet_refutes_a_go_refactor(tmp_path):
    examples = await examples_of(tmp_path / "p", go_project(0), go_project(1))
    assert names(examples.refuting) == {"Cost", "Fee", "Median", "Parse", "Cart"}
    assert "Cost(1000): 5 → 10" in examples.refuting
    assert "Parse(' 7 '): 7 → gives an error" in examples.refuting
    assert "shop.go::Evens" in examples.compared
    assert examples.skipped["slow"]


@needs_go
@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("A = iota; B", "Z = iota; A; B", "a list of constants changed"),
        ("A = 1; B = 2", "A = 1; B = missing", "did not build"),
    ],
)
async def test_go_that_cannot_be_compared_is_not_measured(tmp_path, old, new, why):
    code = "package p\nconst ({})\nfunc F(n int) bool {{ return n == B }}\n"
    before = {"go.mod": "module p\n", "p.go": code.format(old), "p_test.go": "package p\n"}
    examples = await examples_of(tmp_path / "p", before, {"p.go": code.format(new)})
    line = compare.judged(examples, "refactor")
    assert (line.status, line.objections) == ("unmeasured", ())
    assert why in line.summary


@needs_cargo
@pytest.mark.parametrize("edition", ["2015", pytest.param("2024", marks=pytest.mark.thorough)])
async def test_only_a_difference_that_a_caller_would_meet_refutes_a_rust_refactor(
    tmp_path, monkeypatch, edition
):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    before, after = (rust_project(side, edition) for side in (0, 1))
    examples = await examples_of(tmp_path / "p", before, after)
    assert names(examples.refuting) == {"sums", "shorten", "allowed", "fill"}
    assert "allowed(50): false → true" in examples.refuting
    assert "shorten('oké', 3): 'oké' → panics" in examples.refuting
    assert {"src/lib.rs::Cart.due", "src/lib.rs::shout"} <= examples.compared


@needs_cargo
@pytest.mark.parametrize(
    ("kind", "cause"),
    [("u32", "behaviour_changed"), pytest.param("impl Into<u32>", "weak_tests", id="not compared")],
)
@pytest.mark.thorough
def test_a_moved_boundary_is_found_by_an_example_or_else_by_a_fault(tmp_path, kind, cause):
    code = (
        f"pub fn is_heavy(grams: {kind}) -> bool {{\n    let grams: u32 = grams.into();\n"
        "    grams > 50\n}\n#[test]\nfn both() {\n"
        "    assert!(is_heavy(51u32) && !is_heavy(2u32));\n}\n"
    )
    root = make_repo(tmp_path / "p", rust_project(0, "2021") | {"src/lib.rs": code})
    if not Trial(Project(root, Settings())).is_confined():
        pytest.skip("this machine has no sandbox")
    write(root, {"src/lib.rs": code.replace("> 50", ">= 50")})
    proof = kourai(root, "prove", "--kind", "refactor", "--json", env=RUSTUP).result["proof"]
    assert cause in proof["causes"]


@needs_cargo
@pytest.mark.parametrize(
    ("rule", "causes"), [("year != 1900", ["weak_tests"]), ("year % 100 != 0", [])]
)
def test_a_fix_for_its_tests_input_alone_is_found(tmp_path, rule, causes):
    code = "pub fn is_leap(year: u32) -> bool {\n    year % 4 == 0\n}\n"
    test = "#[test]\nfn century() {\n    assert!(!is_leap(1900) && is_leap(1996));\n}\n"
    root = make_repo(tmp_path / "p", rust_project(0, "2021") | {"src/lib.rs": code})
    if not Trial(Project(root, Settings())).is_confined():
        pytest.skip("this machine has no sandbox")
    write(root, {"src/lib.rs": code.replace("== 0", f"== 0 && {rule}") + test})
    proof = kourai(root, "prove", "--kind", "fix", "--json", env=RUSTUP).result["proof"]
    assert proof["causes"] == causes
