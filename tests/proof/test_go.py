"""What is read from `go test -json`, with the real program."""

import pytest

from kourai_tui.proof.runners import command_runner
from tests.support.changes import line, prove_without_faults
from tests.support.programs import needs_go
from tests.support.repos import make_repo

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("go_cache"), needs_go]

FEE = {
    "go.mod": "module fee\n\ngo 1.18\n",
    "fee.go": "package fee\n\nfunc Fee(n int) int {\n\treturn n / 10\n}\n",
    "fee_test.go": 'package fee\n\nimport "testing"\n\nfunc TestOld(t *testing.T) {}\n',
}
FUZZ = """
func FuzzFee(f *testing.F) {
	for n := 0; n < 3000; n++ {
		f.Add(n)
	}
	f.Fuzz(func(t *testing.T, n int) {
		if n == 0 {
			t.Skip()
		}
		if Fee(n) == 0 {
			t.Fatal("free at", n)
		}
	})
}
"""


async def test_the_seeds_of_a_fuzz_test_are_one_test_and_no_flood(tmp_path, monkeypatch):
    monkeypatch.setattr(command_runner, "MAX_OUTPUT", 500_000)  # they print four times that
    edits = [("fee.go", "n / 10", "(n + 9) / 10"), ("fee_test.go", FUZZ)]
    proof = await prove_without_faults(make_repo(tmp_path / "p", FEE), edits, "fix")
    assert (proof.reasons, proof.witnesses) == ((), ("fee::FuzzFee",))
    assert line(proof, "Tests").summary == "2 passed (before: 1 passed)"


async def test_a_seed_that_fails_gives_its_words_to_the_fuzz_test(tmp_path):
    proof = await prove_without_faults(
        make_repo(tmp_path / "p", FEE), [("fee_test.go", FUZZ)], "tests"
    )
    assert proof.newly_failing == ("fee::FuzzFee",)
    assert "free at 1" in proof.evidence
