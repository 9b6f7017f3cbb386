"""A Rust check with a message of its own is a check, and no crash."""

import os
from types import SimpleNamespace

import pytest

from kourai_tui.proof.languages.cargo import CargoRunner
from kourai_tui.proof.languages.rust import Rust
from kourai_tui.sandbox import process
from tests.support.programs import needs_cargo
from tests.support.repos import RUSTUP, write

PROGRAM = """\
pub fn fee(n: u8) -> Result<u8, ()> {
    if n == 0 { panic!("no amount") }
    if n > 9 { Err(()) } else { Ok(n) }
}
"""
CHECKS = {
    "worded": 'assert!(fee(1) == Ok(2), "wrong fee");',
    "plain": "assert_eq!(fee(1), Ok(2));",
    "other_arm": 'match fee(1) { Ok(2) => {}, other => panic!("got {other:?}") }',
    "no_error": 'fee(1).expect_err("should be refused");',
}
CRASHES = {"in_the_program": "let _ = fee(0);", "an_error": "fee(10).unwrap();"}


@pytest.mark.slow
@needs_cargo
async def test_the_code_at_a_panic_says_whether_it_was_a_check(tmp_path):
    tests = [f"#[test]\nfn {name}() {{\n{code}\n}}\n" for name, code in (CHECKS | CRASHES).items()]
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["fee"]\nresolver = "2"\n',
        "fee/Cargo.toml": '[package]\nname = "fee"\nversion = "0.1.0"\nedition = "2021"\n',
        "fee/src/lib.rs": PROGRAM + "".join(tests),
    }
    write(tmp_path, files)
    workspace = SimpleNamespace(root=tmp_path, cwd=tmp_path / "fee")
    runner = CargoRunner(tmp_path / "python", "cargo test --lib", "Rust")
    env = {**os.environ, **RUSTUP}
    finished = await process.run(runner.command.split(), cwd=workspace.cwd, env=env, timeout=120)
    details = runner.read(finished, workspace, tmp_path).details
    crashed = {test.split("::")[-1]: Rust().crashed(said) for test, said in details.items()}
    assert crashed == dict.fromkeys(CHECKS, False) | dict.fromkeys(CRASHES, True)
