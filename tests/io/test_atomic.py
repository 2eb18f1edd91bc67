import errno
import fcntl
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import hamsi
from hamsi.cli import main
from hamsi.io.atomic import replacing

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
WRITER = """
import sys
from hamsi.io.atomic import replacing
with replacing(sys.argv[1]) as scratch:
    scratch.write_text("theirs")
    print(flush=True)
    input()
"""


def save(path, text="new"):
    with replacing(path) as scratch:
        scratch.write_text(text)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "out").write_text("old")
    return path


@pytest.fixture
def writer(old):
    """Another process, in the middle of a save to the same path."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, old], **pipes) as process:
        process.stdout.readline()
        yield process


@pytest.mark.parametrize("wanted", [0o600, 0o640, 0o666, 0o444, 0o200])
def test_a_replaced_file_keeps_its_mode_and_is_private_on_the_way(old, wanted):
    old.chmod(wanted)
    os.utime(old, (0, 0))
    with replacing(old) as scratch:
        scratch.write_text("new")
        assert mode(scratch.parent) & 0o077 == 0
    assert mode(old) == wanted
    assert old.stat().st_mtime > 0


@pytest.mark.parametrize("mask", [0o022, 0o002, 0o177])
def test_a_new_file_follows_the_umask(tmp_path, mask):
    before = os.umask(mask)
    try:
        save(tmp_path / "out")
    finally:
        os.umask(before)
    assert mode(tmp_path / "out") == 0o666 & ~mask


@needs_root
def test_a_replaced_file_keeps_its_owner_and_group(old):
    os.chown(old, 1234, 5678)
    save(old)
    assert (old.stat().st_uid, old.stat().st_gid) == (1234, 5678)


@needs_root
@pytest.mark.parametrize(("before", "after"), [(0o660, 0o600), (0o664, 0o644), (0o604, 0o600)])
def test_no_one_gains_if_the_group_cannot_be_kept(old, monkeypatch, before, after):
    def refuse(*_):
        raise PermissionError

    os.chown(old, -1, 5678)
    old.chmod(before)
    monkeypatch.setattr(os, "chown", refuse)
    save(old)
    assert mode(old) == after


def test_a_failure_leaves_only_the_old_file(old):
    with pytest.raises(ZeroDivisionError), replacing(old) as scratch:
        scratch.write_text(str(1 / 0))
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "old")


def test_the_next_save_removes_what_a_killed_one_left(old, writer):
    writer.kill()
    writer.wait()
    assert len(list(old.parent.iterdir())) == 2
    save(old)
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "new")


def test_a_save_at_work_in_another_process_is_unharmed(old, writer):
    save(old)
    writer.communicate(b"\n")
    assert (writer.returncode, old.read_text()) == (0, "theirs")


def test_threads_may_save_to_one_path(old):
    texts = [str(number) * 1000 for number in range(200)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(save, [old] * len(texts), texts))
    assert old.read_text() in texts
    assert list(old.parent.iterdir()) == [old]


def test_without_locks_no_save_is_taken_for_a_leftover(old, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with replacing(old) as scratch:
        scratch.write_text("first")
        save(old)
    assert old.read_text() == "first"


@pytest.fixture(scope="module")
def model():
    return hamsi.MatrixFactorization(max_epochs=2).fit(hamsi.datasets.synthetic_ratings(30, 20))


def recommend(model, path):
    model.save(saved := path.with_name("model"))
    assert main(["recommend", str(saved), "-o", str(path)]) == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("m.hamsi", lambda model, path: model.save(path)),
        ("curve.png", lambda model, path: model.report_.plot(path)),
        ("top.csv", recommend),
        ("top.parquet", recommend),
        ("d\\[1]/t\\[1]*?.c[s]v", recommend),
        ("~/user=1/it's {i}.{uuid}", recommend),
    ],
)
def test_each_library_writes_just_the_named_file_in_its_mode(
    tmp_path, monkeypatch, model, name, write
):
    monkeypatch.chdir(tmp_path)
    (path := (tmp_path / name).relative_to(tmp_path)).parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    write(model, path)
    assert (mode(path), path.stat().st_size > 0) == (0o600, True)
    assert {it.name for it in tmp_path.rglob("*") if it.is_file()} <= {path.name, "model"}
