"""Reads the player's project for the game: what a minigame is made of, and Puck's loose ends."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from random import Random

from kourai_tui.core.errors import KouraiError
from kourai_tui.forge import git, history
from kourai_tui.game import minigames
from kourai_tui.game.nudges import LooseEnd
from kourai_tui.state import keys, ledger, paths
from kourai_tui.state.board import Board

_FILES, _BYTES, _COMMITS = 12, 200_000, 30


def make_round(game: str, root: Path, fresh: Sequence[str], rng: Random) -> minigames.Round:
    """`fresh` names the files that the player last accepted or saved; they are tried first."""
    if game == "match":
        return minigames.match_round(_commits(root, rng), rng)
    if game == "slop":
        return minigames.slop_round("\n\n".join(_texts(root, _listed(root), ".md")), rng)
    recent = _ask(root, "log", f"-{_COMMITS}", "-z", "--name-only", "--format=").split("\0")
    for names in (fresh, recent, _listed(root)):
        if (found := minigames.bug_round(_texts(root, names, ".py"), rng)).own:
            break
    return found


def loose_ends(root: Path, failing: Iterable[str]) -> list[LooseEnd]:
    ends, home = [LooseEnd("failing_test", test) for test in failing], paths.project_dir(root)
    with contextlib.suppress(KouraiError):
        work = ledger.load(home)
        if work.result and work.base != work.tip:
            ends.append(LooseEnd("unreviewed", files=len(work.result.files)))
    if changed := history.status(root):
        ends.append(LooseEnd("uncommitted", files=len(changed)))
    with contextlib.suppress(KouraiError):
        ends += [LooseEnd("issue", issue.title) for issue in Board(home).issues()[:1]]
    return ends


def _ask(root: Path, command: str, *args: str) -> str:
    if not (root / ".git").exists():
        return ""
    plain = ("--no-show-signature", "--no-ext-diff", "--no-textconv", "--no-color")
    done = git.call(root, command, *plain * (command in ("log", "show")), *args)
    return "" if done.returncode else done.stdout.decode(errors="replace")


def _listed(root: Path) -> Iterator[str]:
    """The files nearest the top come first."""
    names = _ask(root, "ls-files", "-z", "-co", "--exclude-standard").split("\0")[:-1]
    if not names:
        for folder, folders, files in itertools.islice(os.walk(root), 200):
            folders[:] = [f for f in folders if f[0] != "." and f not in ("node_modules", "venv")]
            names += [os.path.relpath(os.path.join(folder, file), root) for file in files]
    yield from sorted(names, key=lambda name: name.count("/"))


def _texts(root: Path, names: Iterable[str], suffix: str) -> list[str]:
    texts: list[str] = []
    for name in dict.fromkeys(name.strip("\n") for name in names):
        path = root / name
        if name.endswith(suffix) and not path.name.startswith("test") and not path.is_symlink():
            with contextlib.suppress(OSError):
                if path.is_file() and path.stat().st_size <= _BYTES:
                    texts.append(keys.mask(path.read_text("utf-8", errors="replace")))
        if len(texts) == _FILES:
            break
    return texts


def _commits(root: Path, rng: Random) -> list[tuple[str, str]]:
    rows = _ask(root, "log", f"-{_COMMITS}", "--no-merges", "--format=%H %s").splitlines()
    found = []
    for row in rng.sample(rows, min(6, len(rows))):
        sha, _, subject = row.partition(" ")
        patch = _ask(root, "show", "--format=", "-U0", sha, "--", ":!*.lock", ":!*.env*")
        found.append((subject, keys.mask(patch[:20_000])))
    return found
