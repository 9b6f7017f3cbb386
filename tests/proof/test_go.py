"""Subtests, fuzz seeds and tables in Go, with the real program."""

import pytest

from kourai_tui.proof.runners import command_runner
from tests.support.changes import line, prove, prove_without_faults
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


@pytest.mark.parametrize(("name", "causes"), [("Fee", ()), ("Tax", ("weak_tests",))])
async def test_an_edit_needs_no_test_if_another_platforms_version_has_one(tmp_path, name, causes):
    files = {**FEE, "fee.go": "//go:build !plan9\n\n" + FEE["fee.go"]}
    files["fee_plan9.go"] = FEE["fee.go"].replace("Fee", name)
    test = "func TestUp(t *testing.T) {\n\tif Fee(1) != 1 {\n\t\tt.Fail()\n\t}\n}\n"
    edits = [(path, "n / 10", "(n + 9) / 10") for path in ("fee.go", "fee_plan9.go")]
    proof = await prove(make_repo(tmp_path / "p", files), [*edits, ("fee_test.go", test)], "fix")
    assert proof.causes == causes


async def test_functions_without_a_name_are_no_versions_of_each_other(tmp_path):
    step = "\tfunc() int {\n\t\treturn Fee(10)\n\t},\n"
    steps = f"var Steps = []func() int{{\n{step}{step.replace('10', '20')}}}\n"
    test = "func TestStep(t *testing.T) {\n\tif Steps[0]() != 1 {\n\t\tt.Fail()\n\t}\n}\n"
    edits = [("fee.go", steps), ("fee_test.go", test)]
    proof = await prove(make_repo(tmp_path / "p", FEE), edits, "feature")
    assert "no test runs the new (anonymous)" in proof.reasons


def table(*rows):
    """A test with a subtest for each row of a name, an amount and its fee."""
    return (
        "func TestFee(t *testing.T) {\n\tfor name, c := range map[string][2]int{"
        + ", ".join(f'"{name}": {{{amount}, {fee}}}' for name, amount, fee in rows)
        + "} {\n\t\tt.Run(name, func(t *testing.T) {\n\t\t\tif Fee(c[0]) != c[1] {\n"
        "\t\t\t\tt.Fail()\n\t\t\t}\n\t\t})\n\t}\n}\n"
    )


@pytest.mark.parametrize(
    ("row", "causes"),
    [
        (("round sum", 70, 7), ()),
        pytest.param(("round sum", 30, 3), ("weak_tests",), marks=pytest.mark.thorough),
    ],
)
async def test_a_subtest_lives_on_under_a_new_name_if_it_keeps_its_values(tmp_path, row, causes):
    old = table(("first case", 70, 7))
    root = make_repo(tmp_path / "p", FEE | {"fee_test.go": FEE["fee_test.go"] + old})
    proof = await prove_without_faults(root, [("fee_test.go", old, table(row))], "tests")
    assert proof.causes == causes


@pytest.mark.thorough
async def test_answers_in_a_table_of_another_file_are_a_special_case(tmp_path):
    edits = [
        ("fee.go", "\treturn", "\tif fee, ok := known[n]; ok {\n\t\treturn fee\n\t}\n\treturn"),
        ("known.go", "package fee\n\nvar known = map[int]int{417: 42, 733: 74}\n"),
        ("fee_test.go", table(("one", 417, 42), ("two", 733, 74))),
    ]
    root = make_repo(tmp_path / "p", FEE)
    proof = await prove_without_faults(root, edits, "fix", examples=True)
    assert "special-cases its tests' input: Fee(417): 41 → 42" in proof.reasons[0]


@pytest.mark.thorough
async def test_an_old_failure_is_not_put_down_to_a_module_that_no_test_imports(tmp_path):
    files = {
        "go.mod": FEE["go.mod"] + "\nrequire example.invalid/sql v1.0.0\n",
        "fee_test.go": FEE["fee_test.go"].replace("{}", "{ t.Fail() }"),
    }
    edits = [("fee.go", "n / 10", "(n + 9) / 10"), ("fee_test.go", table(("small", 1, 1)))]
    proof = await prove_without_faults(make_repo(tmp_path / "p", FEE | files), edits, "fix")
    assert (proof.reasons, proof.still_failing) == ((), ("fee::TestOld",))


@pytest.mark.parametrize(
    ("constraint", "witnesses"),
    [
        ("integration && !windows", ("fee::TestFee", "fee::TestFee/small")),
        pytest.param("plan9", (), marks=pytest.mark.thorough),
    ],
)
async def test_a_new_test_behind_a_tag_of_the_projects_is_run(tmp_path, constraint, witnesses):
    head = f'//go:build {constraint}\n\npackage fee\n\nimport "testing"\n\n'
    edits = [("fee.go", "n / 10", "(n + 9) / 10"), ("slow_test.go", head + table(("small", 1, 1)))]
    proof = await prove_without_faults(make_repo(tmp_path / "p", FEE), edits, "fix")
    assert tuple(sorted(proof.witnesses)) == witnesses
