"""Rust code behind a feature that is off by default is tested with that feature on."""

import shutil

import pytest

from kourai_tui.proof.languages.cargo_features import Crate
from kourai_tui.proof.languages.language import Feature
from kourai_tui.proof.languages.rust import Rust
from kourai_tui.proof.shape import source_of
from tests.support.changes import line, prove, prove_without_faults
from tests.support.repos import RUSTUP, make_repo

PACKAGE = '[package]\nname = "fee"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
MANIFEST = """
[features]
default = ["std"]
std = ["alloc"]
alloc = []
tax = []
json = ["dep:parser"]
[dependencies]
serde = { version = "1", optional = true }
parser = { version = "1", optional = true }
[[test]]
name = "wire"
required-features = ["json"]
"""
MODULES = {
    "c/Cargo.toml": MANIFEST,
    "c/src/lib.rs": 'mod plain;\n#[cfg(feature = "tax")]\n/// Taxes.\npub mod tax;\n',
    "c/src/tax/mod.rs": '#[cfg(feature = "serde")]\nmod wire;\n',
}


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("path", "above", "names"),
    [
        ("src/plain.rs", "", ""),
        ("src/plain.rs", '#[cfg(feature = "tax")]\n#[inline]', "tax"),
        ("src/plain.rs", '#![cfg(feature="tax")]\nfn other() {}', "tax"),
        ("src/plain.rs", '#[cfg(feature = "tax")]\nfn other() {}', ""),
        ("src/plain.rs", '#[cfg(all(test, feature = "tax", not(feature = "json")))]', "tax"),
        ("src/plain.rs", '#[cfg(any(feature = "tax", feature = "json"))]', "tax"),
        ("src/plain.rs", '#[cfg(any(feature = "tax", feature = "std"))]', ""),
        ("src/plain.rs", '#[cfg(feature = "alloc")]', ""),
        ("src/plain.rs", '#[cfg(all(feature = "parser", feature = "undeclared"))]', ""),
        ("src/tax/wire.rs", "", "serde tax"),
        ("tests/wire.rs", "", "json"),
    ],
)
def test_the_features_that_a_line_needs_are_found(path, above, names, saved):
    code = f"{above}\nfn f() {{\n    1;\n}}\n"
    source = source_of(f"c/{path}", saved(code).encode())
    files = {name: saved(text).encode() for name, text in MODULES.items()}
    lines = [code.count("\n") - 1]
    found = source.language.features_around(source, lines, lambda name: files.get(name, b""))
    assert sorted(found) == [Feature(name, "c") for name in names.split()]


@pytest.mark.parametrize(
    "manifest", ["[", "[test]\na = 1", "features = [1]", "[[dependencies]]", "[features]\na = true"]
)
def test_a_faulty_manifest_has_no_features(manifest):
    assert Crate.read(manifest.encode()) == Crate()


@pytest.mark.parametrize(("path", "name"), [("build.rs", "fee"), ("src/build.rs", "")])
def test_a_build_script_is_known_to_run_during_the_build(path, name):
    files = {"Cargo.toml": b'[package]\nname = "fee"\n'}
    assert Rust().compiler_plugin(path, lambda each: files.get(each, b"")) == name


def test_a_platforms_optional_dependency_is_a_feature():
    manifest = b"[target.'cfg(unix)'.dependencies]\nlibc = { optional = true }"
    assert Crate.read(manifest).features == {"libc"}


LIB = "pub fn fee() -> u8 {\n    1\n}\n#[test]\nfn one() {\n    assert_eq!(fee(), 1);\n}\n"
GATE = '#[cfg(feature = "tax")]\npub mod tax;\n'
DECLARED = "[features]\ntax = []\n"
TAX = "pub fn tax(n: u8) -> u8 {\n    n / 4\n}\n"
QUARTER = "#[test]\nfn quarter() {\n    assert_eq!(tax(8), 2);\n}\n"
NEW_FEATURE = [("Cargo.toml", DECLARED), ("src/lib.rs", GATE), ("src/tax.rs", TAX + QUARTER)]


@pytest.fixture
def crate(tmp_path, monkeypatch):
    """Makes a crate, with a module behind the feature `tax` if its code is given."""
    if not shutil.which("cargo"):
        pytest.skip("cargo is not installed")
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])

    def make(tax="", folder=""):
        files = {"Cargo.toml": PACKAGE, "src/lib.rs": LIB}
        if tax:
            files = {"Cargo.toml": PACKAGE + DECLARED, "src/lib.rs": GATE + LIB, "src/tax.rs": tax}
        files = {folder + path: text for path, text in files.items()}
        if folder:
            files["Cargo.toml"] = f'[workspace]\nmembers = ["{folder}"]\nresolver = "2"\n'
        return make_repo(tmp_path / "p", files)

    return make


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["", pytest.param("fee/", marks=pytest.mark.thorough)])
async def test_a_fix_behind_a_feature_is_proven(crate, folder):
    root = crate(TAX.replace("4", "2"), folder)
    edits = [(f"{folder}src/tax.rs", "/ 2", "/ 4"), (f"{folder}src/tax.rs", QUARTER)]
    proof = await prove_without_faults(root, edits, "fix")
    assert (proof.verdict, proof.witnesses) == ("proven", ("src/lib.rs::tax::quarter",))
    assert "--features tax" in line(proof, "Tests").details[0]


@pytest.mark.thorough
@pytest.mark.parametrize("wrong", ["n / 2", "n /"])
async def test_breaking_what_a_feature_builds_fails(crate, wrong):
    edits = [
        ("src/tax.rs", "n / 4", wrong),
        ("Cargo.toml", "tip = []\n"),
        ("src/lib.rs", '#[cfg(feature = "tip")]\npub const TIP: u8 = 1;\n'),
    ]
    assert (await prove_without_faults(crate(TAX + QUARTER), edits, None)).verdict == "failed"


@pytest.mark.thorough
@pytest.mark.parametrize(("kind", "verdict"), [("feature", "proven"), ("fix", "unproven")])
async def test_a_new_feature_is_turned_on_unless_it_holds_a_fix(crate, kind, verdict):
    assert (await prove(crate(), NEW_FEATURE, kind)).verdict == verdict


@pytest.mark.thorough
async def test_a_feature_that_never_built_here_fails_no_change(crate):
    root = crate(f'compile_error!("needs nightly");\n{TAX}')
    proof = await prove_without_faults(root, [("src/tax.rs", "/ 4", ">> 2")], None)
    tests = line(proof, "Tests")
    assert (proof.verdict, proof.causes) == ("unproven", ("weak_tests",))
    assert "not run with the features" in tests.summary and "needs nightly" in tests.details[1]
