"""Writing a file leaves it the kind of thing that it was."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from mobility.core.errors import MobilityError
from mobility.core.workspace import write_whole

posix = pytest.mark.skipif(os.name != "posix", reason="links, pipes and modes")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").write_bytes(b"old")
    return tmp_path / "old"


@posix
@pytest.mark.parametrize("target", ["old", "not yet there"])
def test_a_link_is_written_through(old, target):
    link = old.with_name("link")
    link.symlink_to(target)
    write_whole(link, b"new")
    assert link.is_symlink() and old.with_name(target).read_bytes() == b"new"


@posix
def test_a_pipe_is_written_into(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_whole(pipe, b"new")
        assert pipe.is_fifo() and reader.read() == b"new"


@posix
def test_redirected_output_keeps_what_is_printed_before_and_after(tmp_path):
    (link := tmp_path / "stdout").symlink_to("/dev/fd/1")  # as /dev/stdout is
    script = (
        "import pathlib, sys; from mobility.core.workspace import write_whole;"
        "print('before'); write_whole(pathlib.Path(sys.argv[1]), b'new\\n'); print('after')"
    )
    with (tmp_path / "log").open("wb") as log:
        subprocess.run([sys.executable, "-c", script, link], stdout=log, check=True)
    assert (tmp_path / "log").read_text().split() == ["before", "new", "after"]


@posix
@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_file_keeps_its_mode(old, mode):
    old.chmod(mode)
    write_whole(old, b"new")
    assert (stat.S_IMODE(old.stat().st_mode), old.read_bytes()) == (mode, b"new")


def test_a_read_only_file_is_refused(old):
    old.chmod(0o444)
    with pytest.raises(MobilityError, match="read-only"):
        write_whole(old, b"new")
    assert old.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "Full"), MobilityError)]
)
def test_a_write_that_is_cut_short_leaves_only_the_old_file(old, monkeypatch, fault, raised):
    def cut_short(*_):
        raise fault

    monkeypatch.setattr(Path, "replace", cut_short)
    with pytest.raises(raised):
        write_whole(old, b"new")
    assert (list(old.parent.iterdir()), old.read_bytes()) == ([old], b"old")


def test_a_file_where_a_folder_should_be_is_named(old):
    with pytest.raises(MobilityError, match="Could not write"):
        write_whole(old / "inside", b"new")
