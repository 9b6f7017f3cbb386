"""Proves a project's real commits one by one, and sets their cost beside that of its suite.

python -m benchmarks.replay PROJECT A..B "SUITE COMMAND" [--install] [--keep FILE]

It runs the project's tests, the first two times outside the sandbox. It needs Linux.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TIMES_THE_SUITE = 3
SPARE_SECONDS = 5


def suite_seconds(project: Path, command: str) -> float:
    """The processor time of one run of the suite, after another has filled the build's caches."""
    for _ in range(2):
        before = os.times()
        subprocess.run(command, shell=True, cwd=project, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def seconds_so_far(pid: int) -> float:
    """The processor time of a process, with that of its children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def proved(project: Path, span: str, installs: bool) -> Iterator[dict[str, Any]]:
    """Each commit's result, with the processor time of its proof in `cpu`."""
    command = [sys.executable, "-P", "-m", "kourai_tui", "prove", "--each", span, "--json"]
    command += ["--install"] if installs else []
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE) as prover:
        assert prover.stdout
        spent = 0.0
        for line in prover.stdout:
            total = seconds_so_far(prover.pid)
            yield {**json.loads(line), "cpu": round(total - spent, 1)}
            spent = total


def main() -> None:
    """Print a row for each commit, then the verdicts and the median cost."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("span")
    parser.add_argument("suite")
    parser.add_argument("--install", action="store_true", help="passed on to the proof")
    parser.add_argument("--keep", type=Path, help="a file for the whole results, as JSON lines")
    args = parser.parse_args()
    suite = suite_seconds(args.project, args.suite)
    results = []
    for result in proved(args.project, args.span, args.install):
        if "commit" not in result:  # no commit could be proved
            sys.exit(result["text"])
        results.append(result)
        causes = ", ".join((result.get("proof") or {}).get("causes", ()))
        print(f"{result['commit'][:10]} {result['cpu']:6.1f} s  {result['verdict']} {causes}")
        if args.keep:
            args.keep.write_text("".join(json.dumps(each) + "\n" for each in results))
    median = statistics.median(result["cpu"] for result in results)
    budget = TIMES_THE_SUITE * suite + SPARE_SECONDS
    print(dict(Counter(result["verdict"] for result in results)))
    print(f"suite {suite:.1f} s, median proof {median:.1f} s: {median / budget:.2f} of the budget")


if __name__ == "__main__":
    main()
