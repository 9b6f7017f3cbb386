"""Measures what the preflight and the search for packages cost an order in a ready project.

Run it from the top of the checkout: python -m benchmarks.preflight
"""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.engine import many_files
from kourai_tui.agents.runtime import Runtime
from kourai_tui.orders import preflight
from kourai_tui.proof.measurements import Measurements
from tests.support.model_server import ModelServer
from tests.support.orders import ORDER, open_session, script_fix
from tests.support.repos import make_shop


async def added_seconds(runtime: Runtime) -> float:
    """The time of the steps that an order takes for these two, on a forge with a result."""
    state = runtime.forge.state
    measurements = Measurements(runtime.trial, state.base, runtime.emit)
    begun = time.perf_counter()
    assert await preflight.run(runtime, measurements) == "go_on"
    await measurements.linter(state.tip)  # finds the packages that the change reaches
    return time.perf_counter() - begun


async def measure(root: Path, server: ModelServer, label: str) -> None:
    script_fix(server)
    async with open_session(root, server) as session:
        begun = time.perf_counter()
        assert (await session.order(ORDER)).verdict == "proven"
        whole = time.perf_counter() - begun
        runtime = await session.runtime()
        added = statistics.median([await added_seconds(runtime) for _ in range(11)])
    print(f"{label}: {added:.3f} s an order, against {whole:.1f} s for the first whole order")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, ModelServer() as model:
        folder = Path(name).resolve()
        os.environ.update(model.env(), KOURAI_HOME=f"{folder}/home")
        asyncio.run(measure(make_shop(folder / "small"), model, "6 files"))
        large = make_shop(many_files(folder / "large", 10_000))
        asyncio.run(measure(large, model, "10,000 files"))
