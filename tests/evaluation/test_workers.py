"""Other processes give the same answers, and none outlives its parent."""

import socket
import subprocess
import sys
import time

import psutil
import pytest

from mobility.api import evaluate
from mobility.core.errors import MobilityError
from mobility.evaluation.runs.catalogue import stored_runs
from mobility.methods.options import configure

# Deliberately without `if __name__ == "__main__"`. It stalls part-way, once the workers have answered.
SCRIPT = """
import time
from mobility.api import evaluate
from mobility.methods.options import configure

def progress(label, done, total):
    if done > 60:
        print("part-way", flush=True)
        time.sleep(600)

evaluate("random", configure("tool4poi"), workers=2, progress=progress)
"""


def answers(run):
    return run.outcomes.drop(columns="seconds").to_json(), list(run.predictions())


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_a_killed_evaluation_leaves_no_workers_and_resumes_to_the_same_result(town, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE, text=True
    ) as parent:
        try:
            assert parent.stdout.readline() == "part-way\n"
            workers = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    deadline = time.monotonic() + 60
    while any(map(is_alive, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert workers
    assert not any(map(is_alive, workers))

    [killed], _ = stored_runs()
    kept = killed.outcomes.set_index("row")["seconds"]
    assert 60 < len(kept) < killed.record.size
    resumed = evaluate(town, configure("tool4poi"))
    assert resumed.outcomes.set_index("row")["seconds"][kept.index].equals(kept)  # none was run again
    assert answers(resumed) == answers(evaluate(town, configure("tool4poi"), fresh=True))


def test_a_write_that_a_kill_cuts_short_is_undone(town):
    run = evaluate(town, configure("tool4poi"))
    before = answers(run)
    half_written = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('PRAGMA cache_size = 1');"
        "db.execute('UPDATE traces SET trace = zeroblob(5000)'); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", half_written, run.file.path], check=False)
    assert run.file.path.with_suffix(".sqlite-journal").exists()
    assert answers(stored_runs()[0][0]) == before


@pytest.mark.slow
def test_a_cluster_gives_the_same_answers_even_when_a_worker_is_killed(town, monkeypatch):
    monkeypatch.setattr("mobility.evaluation.runs.parallel.BATCH_SECONDS", 0.01)  # so that there are several
    distributed = pytest.importorskip("distributed")
    quiet = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    loopback = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **quiet, **loopback) as cluster:
        killed = []

        def kill_a_worker(label, done, total):
            if 32 < done < total and not killed:
                killed.append(psutil.Process(cluster.workers[0].pid))
                killed[0].kill()

        run = evaluate(
            town, configure("agentmob"), scheduler=cluster.scheduler_address, progress=kill_a_worker
        )
    assert killed
    assert answers(run) == answers(evaluate(town, configure("agentmob"), fresh=True))


def test_a_scheduler_that_is_not_there(town, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("mobility.evaluation.runs.parallel.CLUSTER_PATIENCE_SECONDS", 0.2)
    with socket.socket() as held, pytest.raises(MobilityError, match="No Dask scheduler answers"):
        held.bind(("127.0.0.1", 0))  # and never listened on, so that nothing else can be there
        evaluate(town, configure("markov"), limit=5, scheduler=f"tcp://127.0.0.1:{held.getsockname()[1]}")
