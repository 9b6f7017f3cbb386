"""Faults that share one build, with the real compilers."""

import shutil

import pytest

from kourai_tui.proof.languages.rust import Rust
from kourai_tui.proof.trial import Trial
from tests.support.changes import line, prove
from tests.support.repos import RUSTUP, make_repo

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("go_cache")]

GO = {
    "go.mod": "module fee\n\ngo 1.16\n",
    "fee.go": "package fee\n\nfunc Fee(a, b string) (fee int) {\n\treturn 5\n}\n",
    "fee_test.go": 'package fee\n\nimport "testing"\n\nfunc TestOld(t *testing.T) {}\n',
}
GO_EDITS = [
    ("fee.go", "\treturn 5", "\tif len(a+b) < 3 {\n\t\tfee = 1\n\t\treturn\n\t}\n\treturn 5"),
    (
        "fee_test.go",
        'func TestFree(t *testing.T) {\n\tif Fee("a", "b") != 1 {\n\t\tt.Fail()\n\t}\n}\n',
    ),
]
RUST = {
    "Cargo.toml": '[package]\nname = "fee"\nversion = "0.1.0"\n\n[lib]\ndoctest = false\n',
    "src/lib.rs": "#![deny(warnings)]\npub fn fee(a: String, b: &str) -> u8 {\n"
    "    drop((a, b));\n    5\n}\n",
}
RUST_EDITS = [
    ("src/lib.rs", "drop((a, b));", "if (a + b).len() < 3 {\n        return 0;\n    }"),
    ("src/lib.rs", '#[test]\nfn free() {\n    assert_eq!(fee("a".into(), "b"), 0);\n}\n'),
]


@pytest.mark.parametrize(
    ("program", "files", "edits"),
    [("go", GO, GO_EDITS), ("cargo", RUST, RUST_EDITS)],
)
async def test_faults_share_a_build_and_one_that_does_not_compile_is_left_out(
    tmp_path, monkeypatch, program, files, edits
):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    switched = []
    run = Trial.run

    async def noting(self, tree, plan, **options):
        switched.extend([tree] if plan.fault else [])
        return await run(self, tree, plan, **options)

    monkeypatch.setattr(Trial, "run", noting)
    monkeypatch.setattr(Rust, "settled_fault_count", 0)
    proof = await prove(make_repo(tmp_path / "p", files), edits, "fix")
    survivors = " ".join(line(proof, "Faults").details)
    assert "`3` becoming `4`" in survivors and "<= 3`" in survivors
    assert proof.verdict == "proven" and proof.faults_caught == 1
    # Texts cannot be subtracted, so the first build is refused.
    assert len(set(switched)) == 2 < len(switched)


async def test_a_test_within_a_new_rust_module_is_a_witness(tmp_path, monkeypatch):
    if not shutil.which("cargo"):
        pytest.skip("cargo is not installed")
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    module = "pub fn tax(n: u8) -> u8 {\n    n / 4\n}\n#[test]\nfn quarter() {\n"
    edits = [
        ("src/lib.rs", "pub mod tax;\n"),
        ("src/tax.rs", module + "assert_eq!(tax(8), 2);\n}\n"),
    ]
    proof = await prove(make_repo(tmp_path / "p", RUST), edits, "feature")
    assert (proof.verdict, proof.witnesses) == ("proven", ("src/lib.rs::tax::quarter",))


MACRO = {
    "Cargo.toml": '[package]\nname = "fee"\nversion = "0.1.0"\nedition = "2021"\n\n'
    "[lib]\nproc-macro = true\ndoctest = false\n",
    "src/lib.rs": "use proc_macro::TokenStream;\n#[proc_macro]\n"
    "pub fn fee(input: TokenStream) -> TokenStream {\n"
    "    let length = input.to_string().len();\n"
    '    format!("{length}").parse().unwrap()\n}\n',
    "tests/fee.rs": "#[test]\nfn long() {\n    assert_eq!(fee::fee!(abcd), 4);\n}\n",
}


@pytest.mark.thorough
async def test_faults_in_a_procedural_macro_are_caught(tmp_path, monkeypatch):
    if not shutil.which("cargo"):
        pytest.skip("cargo is not installed")
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    edits = [
        ("src/lib.rs", ".len();", ".len().max(3);"),
        ("tests/fee.rs", "#[test]\nfn short() {\n    assert_eq!(fee::fee!(a), 3);\n}\n"),
    ]
    proof = await prove(make_repo(tmp_path / "p", MACRO), edits, "fix")
    assert proof.verdict == "proven"
    assert proof.faults_caught == proof.faults_tried > 0
