import pytest

from kourai_tui.forge import transfer
from kourai_tui.forge.project import Project
from kourai_tui.forge.store import FILE, LINK, Change, Entry, Store
from kourai_tui.forge.transfer import BadTransfer
from tests.support.repos import contents, make_repo


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "store")
    store.create("sha1")
    return store


def tree(store, *rows):
    """Written as it is, without the checks that git would make."""
    data = b"".join(f"{mode} {name}\0".encode() + bytes.fromhex(sha) for mode, name, sha in rows)
    return store.write(data, "tree")


@pytest.mark.parametrize("name", ["..", ".", ".git", ".GIT", ".git.", ".g\u200cit", "git~1"])
def test_a_path_into_git_or_out_of_the_forge_is_refused(store, name):
    inner = tree(store, (FILE, "config", store.write(b"x")))
    with pytest.raises(BadTransfer, match="outside the forge"):
        transfer.checked(store, None, tree(store, ("40000", name, inner)))
    assert transfer.checked(store, None, tree(store, ("40000", ".github", inner)))


def test_a_file_beneath_a_link_a_submodule_and_a_lost_blob_are_refused(store):
    blob = store.write(b"docs")
    doubled = tree(store, (LINK, "a", blob), ("40000", "a", tree(store, (FILE, "b", blob))))
    module, lost = (tree(store, (mode, "a", "1" * 40)) for mode in ("160000", FILE))
    for bad in (doubled, module, lost, "2" * 40, "--all"):
        with pytest.raises(BadTransfer):
            transfer.checked(store, None, bad)


@pytest.mark.slow
@pytest.mark.parametrize("files", [2, 250])
def test_a_pack_arrives_whole_or_is_refused(store, tmp_path, files):
    source = Project(make_repo(tmp_path / "a", {f"{n}.txt": str(n) for n in range(files)})).forge()
    source.sync()
    pack = transfer.pack(source.project.store, [source.state.tip], ["3" * 40])
    with pytest.raises(BadTransfer, match="damaged"):
        transfer.unpack(store, pack[:-30])
    transfer.unpack(store, pack)
    assert len(transfer.checked(store, None, source.state.tip)) == files


def test_only_links_that_stay_in_the_project_pass(store):
    targets = {"a/ok": "../b", "a/top": "..", "a/up": "../../b", "abs": "/b", "git": ".git/config"}
    changes = [Change(p, None, Entry(LINK, store.write(t.encode()))) for p, t in targets.items()]
    assert transfer.escaping_links(store, changes) == ["a/up", "abs", "git"]


def test_a_crash_while_a_patch_is_taken_in_leaves_none_of_it(tmp_path, monkeypatch):
    root = make_repo(tmp_path / "a", {"a.txt": "a"})
    forge = Project(root).forge()
    forge.sync()
    forge.begin()
    (forge.folder.path / "earlier.txt").write_text("kept")
    before, record = contents(forge.folder.path), forge.record

    def die_before_the_end(**changes):
        if not changes["moving"]:
            raise SystemExit
        record(**changes)

    monkeypatch.setattr(forge, "record", die_before_the_end)
    with pytest.raises(SystemExit):
        forge.adopt([Change("b.txt", None, Entry(FILE, forge.project.store.write(b"b")))])

    (again := Project(root).forge()).project.refresh()
    assert contents(again.folder.path) == before and again.waiting.files == ("earlier.txt",)
