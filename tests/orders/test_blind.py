"""Blind tests within an order, in each language."""

import pytest

from tests.support.changes import line
from tests.support.fees import IN_EACH_LANGUAGE
from tests.support.model_server import Reply, call
from tests.support.orders import open_session
from tests.support.repos import RUSTUP, make_repo

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("go_cache")]


async def order_with(root, server, files):
    writes = [call("write_file", path=path, content=text) for path, text in files.items()]
    reads = [call("read_file", path=path) for path in files if (root / path).exists()]
    server.script("techne", Reply(calls=reads), Reply(calls=writes), "Done.")
    flags = {"pipeline": ("techne", "dokimasia"), "proof": {"fault_seconds": 0}}
    async with open_session(root, server, **flags) as session:
        return await session.order("implement free delivery from 50 up")


@pytest.mark.parametrize("project", IN_EACH_LANGUAGE)
async def test_the_one_that_passes_joins_as_the_witness_and_the_other_is_shown(
    tmp_path, server, monkeypatch, project
):
    for name, value in RUSTUP.items():
        monkeypatch.setenv(name, value)
    root = make_repo(tmp_path / "shop", project.files)
    blind = project.blind.replace("49), 5", "51), 0").replace("49) == 5", "51) == 0")
    blind = blind.replace("49); got != 5", "51); got != 0")
    server.script("dokimasia", blind, "The code is right.")
    result = await order_with(root, server, {project.code: project.half_done})
    assert set(result.files) == {project.code, project.blind_path}
    [witness] = result.proof.witnesses
    assert "below" in witness.lower() and result.proof.causes == ("blind",)
    failure, *code = line(result.proof, "Blind").details
    assert "(200)" in "".join(code) and result.text.splitlines()[1:-1] == [f"  {failure}"]


@pytest.mark.thorough
@pytest.mark.parametrize("project", IN_EACH_LANGUAGE)
async def test_those_that_add_nothing_stay_out_of_the_diff(tmp_path, server, monkeypatch, project):
    for name, value in RUSTUP.items():
        monkeypatch.setenv(name, value)
    root = make_repo(tmp_path / "shop", project.files)
    server.script("dokimasia", project.blind)
    change = project.change(project.done)
    result = await order_with(root, server, change)
    assert (result.verdict, set(result.files)) == ("proven", set(change))
    assert line(result.proof, "Blind").summary.startswith("2 blind tests passed")
