"""An experiment's folder loses nothing that somebody else, or another experiment, put there."""

import errno
from pathlib import Path

import pytest

import mobility
from mobility.datasets.store import save_dataset
from tests.support.cities import random_city


@pytest.fixture
def out(tmp_path):
    save_dataset(random_city(0, visits=300).dataset)
    write(tmp_path / "out", "markov")
    return tmp_path / "out"


def write(folder, *methods, **keys):
    mobility.experiment({"datasets": ["random"], "methods": list(methods), "limit": 5, **keys}, folder)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.slow
def test_an_edited_table_and_another_experiments_files_are_left_alone(out):
    before = contents(out)
    with pytest.raises(mobility.MobilityError, match="another experiment"):
        write(out, "markov", title="Other")
    with pytest.raises(mobility.MobilityError, match="another experiment"):
        write(out, "last-place")
    assert contents(out) == before

    (out / "table.tex").write_text("Mine now")
    with pytest.raises(mobility.MobilityError, match=r"table\.tex was edited"):
        write(out, "markov", "last-place")
    (out / "table.tex").rename(out / "mine.tex")
    write(out, "markov", "last-place")
    assert "last-place" in (out / "table.tex").read_text()


@pytest.mark.slow
def test_a_full_disk_replaces_no_file(out, monkeypatch):
    before, write_bytes, written = contents(out), Path.write_bytes, []

    def nearly_full(path, content):
        if path.parent == out:
            written.append(path)
            if len(written) > 5:
                raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", nearly_full)
    with pytest.raises(mobility.MobilityError, match="No space left"):
        write(out, "markov", "last-place")
    assert contents(out) == before
