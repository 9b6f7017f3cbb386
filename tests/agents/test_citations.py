import pytest

from kourai_tui.agents.claims.check import check
from kourai_tui.agents.claims.lookup import look_up
from kourai_tui.agents.claims.services import Services
from kourai_tui.state.settings import Citations
from tests.support.library_server import ARXIV, DOI, PAPER, serving


@pytest.fixture
def library(tmp_path):
    """Stand-ins for the three services, with a clock that sleeping moves on."""
    with serving() as library:
        library.now = 1e9

        async def sleep(seconds):
            library.now += seconds

        async def judge(text):
            settings = Citations(lookup=True, email="me@example.com", urls=library.urls)
            services = Services(settings, clock=lambda: library.now, sleep=sleep)
            return (await look_up(check(text, tmp_path), services)).claims

        library.judge = judge
        yield library


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "status", "evidence"),
    [
        (f"Ties go to even (doi:{DOI}).", "confirmed", "2020; Crossref and OpenAlex"),
        (f"See https://arxiv.org/abs/{ARXIV}v2.", "confirmed", "OpenAlex and arXiv"),
        (f"Muller et al. (2020), https://doi.org/{DOI}", "confirmed", PAPER["title"]),
        ("As Müller and Tanaka (2020) say.", "confirmed", "Crossref and OpenAlex"),
        ('"ties should go to the even cent" (Müller, 2020).', "confirmed", "Ada Müller"),
        (f"Smith et al. (2020), {DOI}", "refuted", "Smith is not an author"),
        (f"Smith, J. (2020). Rounding money. Journal, 3. {DOI}", "refuted", "Smith is not an"),
        (f"Müller et al. (2011), {DOI}", "refuted", "the year is not 2011"),
        (f'"Sorting Networks Revisited", {DOI}', "refuted", PAPER["title"]),
        ("See 10.1000/invented.", "refuted", "neither Crossref nor OpenAlex"),
        ("See arXiv:2001.99999.", "refuted", "neither arXiv nor OpenAlex"),
        (f'{DOI} says "always round half up".', "unverifiable", "is not in the abstract"),
        ("Nobody et al. (2020) agree.", "unverifiable", "knows such a work"),
    ],
)
async def test_a_citation_is_judged_by_what_the_services_say(library, text, status, evidence):
    [claim] = await library.judge(text)
    assert claim.status == status and evidence in claim.evidence, claim


async def test_two_sources_must_agree(library):
    library.works["openalex"] = {**PAPER, "title": "Something Else Entirely"}
    [claim] = await library.judge(DOI)
    assert claim.status == "unverifiable" and "disagree" in claim.evidence


async def test_answers_are_cached_until_they_are_a_month_old(library):
    for days, requests in ((0, 2), (1, 2), (31, 4)):
        library.now += days * 86_400
        assert (await library.judge(DOI))[0].status == "confirmed"
        assert len(library.requests) == requests
    assert library.requests[0] == ("crossref", f"works/{DOI}", {"mailto": "me@example.com"})


async def test_arxiv_is_asked_once_in_three_seconds_across_runs(library):
    start = library.now
    for number in range(3):
        await library.judge(f"arXiv:2001.0000{number}")
    assert library.now - start == pytest.approx(6)


async def test_the_pause_that_a_service_asks_for_is_kept(library):
    start = library.now
    library.faults["crossref"] = [(429, {"Retry-After": "7"}, "")]
    assert "Crossref" in (await library.judge(DOI))[0].evidence
    assert library.now - start == pytest.approx(7)
    library.faults["crossref"] = [(429, {"Retry-After": "3600"}, "")]
    library.requests.clear()
    claims = await library.judge("10.1000/a and 10.1000/b")
    assert [claim.status for claim in claims] == ["unverifiable"] * 2
    assert [service for service, *_ in library.requests].count("crossref") == 1


@pytest.mark.slow
@pytest.mark.parametrize("fault", [(500, {}, ""), (200, {}, "<html>Log in"), (200, {}, "[]")])
async def test_a_broken_service_refutes_nothing_and_is_not_cached(library, fault):
    library.faults["crossref"] = [fault]
    assert (await library.judge("10.1000/a"))[0].status == "unverifiable"
    assert (await library.judge("10.1000/a"))[0].status == "refuted"


async def test_offline_means_unverifiable(library):
    library.shutdown()
    library.server_close()
    [claim] = await library.judge(DOI)
    assert claim.status == "unverifiable" and "could not be reached" in claim.evidence
