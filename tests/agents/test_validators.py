import pytest

from kourai_tui import events
from tests.support.library_server import DOI, serving
from tests.support.model_server import Reply, call
from tests.support.orders import (
    COMMIT,
    FIX,
    ORDER,
    TOTALS_PY,
    WRITE_WITNESS,
    User,
    open_session,
    script_fix,
)
from tests.support.repos import BUGGY, FIXED, fingerprint, write

pytestmark = pytest.mark.slow

NO_FAULTS = {"proof": {"fault_seconds": 0}}
READ = call("read_file", path=TOTALS_PY)


def spoke(session):
    return [e for e in session.user.events if getattr(e, "agent", "") in ("aidos", "aletheia")]


async def test_clean_and_true_work_costs_no_call_and_adds_no_noise(shop, server):
    script_fix(server)
    async with open_session(shop, server, **NO_FAULTS) as session:
        result = await session.order(ORDER)
    assert (result.verdict, result.doubts, spoke(session)) == ("proven", (), [])
    assert not server.requests_of("aidos") + server.requests_of("aletheia")


async def test_slop_goes_before_the_proof_and_false_claims_reach_the_result(shop, server):
    mine = "# A robust helper, as I wrote it.\n"
    write(shop, {TOTALS_PY: mine + (shop / TOTALS_PY).read_text()})
    notes = "    # An elegant fix. Rounding is used to keep cents.\n    # See src/shop/tax.py.\n"
    edit = call("edit_file", path=TOTALS_PY, old_string=BUGGY, new_string=notes + FIXED)
    server.script("techne", READ, edit, "Made a seamless fix. It is 10x faster.")
    server.script("dokimasia", WRITE_WITNESS, "Added 3 tests. All tests pass.")
    server.script("mneme", COMMIT.replace("Replaced truncation with", "Leveraged"))
    server.script("aidos", "1. Rounding keeps cents.", "1. Used round()")
    async with open_session(
        shop, server, pipeline=("techne", "dokimasia", "mneme"), **NO_FAULTS
    ) as session:
        result = await session.order(ORDER)
        assert session.forge.waiting.doubts == result.doubts
        await session.accept()
    text = (shop / TOTALS_PY).read_text()
    assert text.startswith(mine) and "    # A fix. Rounding keeps cents.\n" in text
    assert "\n- Used round()\n" in result.commits[0].text
    assert "Made a fix." in server.requests_of("mneme")[0].text
    assert (result.verdict, result.exit_code, result.status) == ("proven", 0, "done")
    assert [(doubt.status, doubt.text) for doubt in result.doubts] == [
        ("refuted", "Added 3 tests"),
        ("refuted", "src/shop/tax.py"),
        ("unverifiable", "10x faster"),
    ]
    assert 'Refuted: "Added 3 tests"' in result.text
    assert "10x faster" in server.requests_of("aletheia")[0].text
    assert "Added 3" not in server.requests_of("aletheia")[0].text


async def test_the_spec_is_screened_and_survives_a_failed_model_call(shop, server):
    spec = (
        "## Summary\nA robust parser with a sensible size.\n## Files to modify\n- src/shop/tax.py\n"
    )
    server.script("metis", f"{spec}## Files to create\n- src/shop/new.py")
    server.script("aidos", Reply("bad key", status=401))
    async with open_session(shop, server, pipeline=("metis",)) as session:
        result = await session.order("plan a parser")
    assert result.text.startswith("## Summary\nA parser with a sensible size.")
    assert (result.status, [doubt.text for doubt in result.doubts]) == ("done", ["src/shop/tax.py"])
    assert spoke(session)[1].summary == "Slop in the spec: 1 mended, 1 flagged"


async def test_a_retry_does_not_take_a_validators_remark_for_a_stage(shop, server):
    server.script("metis", "Use a robust parser.")
    server.script("techne", Reply("bad key", status=401), "Nothing needs changing.")
    async with open_session(shop, server, pipeline=("metis", "techne")) as session:
        assert (await session.order("implement a parser")).status == "error"
        result = await session.retry()
    assert "Nothing needs changing." in result.text
    assert len(server.requests_of("metis")) == 1


async def test_a_word_that_the_user_quoted_stays(shop, server):
    server.script("techne", call("write_file", path="NEWS.md", content="A robust shop.\n"), "Done.")
    async with open_session(shop, server, pipeline=("techne",)) as session:
        await session.order('write "A robust shop." in NEWS.md')
        await session.accept()
    assert (shop / "NEWS.md").read_text() == "A robust shop.\n"


async def test_both_answer_to_their_names_without_a_model(shop):
    write(shop, {"README.md": "A robust shop, in src/shop/till.py.\n"})
    before = fingerprint(shop)
    async with open_session(shop) as session:
        assert (await session.order("@aidos")).text.startswith("Give me a text")
        text = await session.order("@aidos What an elegant parser.")
        file = await session.order("@aidos check README.md")
        claims = await session.order("@aletheia @README.md")
        clean = await session.order("@ale The sum is in totals.py.")
    assert text.text.endswith("What a parser.") and "`README.md:1:3`" in file.text
    assert 'Refuted: "src/shop/till.py"' in claims.text
    assert [r.exit_code for r in (text, file, claims, clean)] == [1, 1, 1, 0]
    assert fingerprint(shop) == before


async def test_with_no_words_aletheia_checks_the_waiting_result(shop, server):
    server.script("techne", READ, FIX, "Added 2 tests.")
    async with open_session(shop, server, pipeline=("techne",), **NO_FAULTS) as session:
        first = await session.order(ORDER)
        again = await session.order("@aletheia")
        assert session.waiting.proof == first.proof
    assert again.text.startswith('1 claim: 1 refuted.\n\n- Refuted: "Added 2 tests"')


@pytest.mark.parametrize(("answer", "questions", "code"), [("no", 2, 1), ("always", 1, 0)])
async def test_citations_are_looked_up_only_with_consent(shop, answer, questions, code):
    with serving() as library:
        user, flags = User(answer, answer), {"citations": {"urls": library.urls}}
        async with open_session(shop, user=user, **flags) as session:
            results = [await session.order(f"@aletheia It follows {DOI}.") for _ in range(2)]
    assert [type(question) for question in user.questions] == [events.Permit] * questions
    assert [result.exit_code for result in results] == [code, code]
    assert bool(library.requests) == (answer == "always")
