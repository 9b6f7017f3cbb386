"""Times Aidos on 1 MB of several kinds of text, and shows that four times the text takes four
times as long.

Run it with `python benchmarks/slop_speed.py`.
"""

import time
from pathlib import Path

from kourai_tui.agents.slop.screen import screen

ROOT = Path(__file__).parent.parent
MEGABYTE = 1_000_000
SLOPPY = (
    "The parser reads each line and keeps its offset, so that an error names the place. "
    "It has a robust and comprehensive `check` step, which is used to find mistakes early.\n\n"
)


def joined(pattern: str) -> str:
    return "\n".join(path.read_text() for path in sorted(ROOT.glob(pattern)))


def seconds(text: str, path: str, size: int) -> float:
    text = (text * (size // len(text) + 1))[:size]
    times = []
    for _ in range(2):
        start = time.process_time()
        screen(text, path)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    cases = {
        "this project's docs": (joined("docs/*.md"), "a.md"),
        "this project's code": (joined("kourai_tui/**/*.py"), "a.py"),
        "slop in every other sentence": (SLOPPY, "a.md"),
        "nothing but slop, on one line": ("a robust parser ", "a.md"),
        "one endless run": ("robust, ", "a.md"),
        "unclosed marks": ('[a (b "c “d <e ', "a.md"),
        "unclosed elements": ("<code> x ", "a.md"),
        "spaces": (" ", "a.md"),
        "unclosed strings": ("x = '\\", "a.py"),
        "short comments": ("# a\n", "a.py"),
    }
    print(f"{'text':<32}{'1 MB':>8}{'1 MB / 250 kB':>16}")
    for name, (text, path) in cases.items():
        small, large = (seconds(text, path, size) for size in (MEGABYTE // 4, MEGABYTE))
        print(f"{name:<32}{large:>7.2f}s{large / small:>16.1f}", flush=True)


if __name__ == "__main__":
    main()
