import threading

from mobility.core.errors import MobilityError
from mobility.core.jobs import KEPT_FINISHED_JOBS, JobBoard


def test_a_cancelled_job_stops_at_its_next_report_and_keeps_what_it_had():
    go_on = threading.Event()

    def work(job):
        job.partial.append("first")
        go_on.wait()
        job.report("Working", 1, 2)
        job.partial.append("second")

    job = JobBoard().start("test", "A job", work)
    job.cancel()
    go_on.set()
    job.wait()
    assert (job.partial, job.error, job.running) == (["first"], "Cancelled.", False)


def test_only_errors_meant_for_users_are_shown_to_them():
    def failing(error):
        def work(job):
            raise error

        job = JobBoard().start("test", "A job", work)
        job.wait()
        return job.error

    assert failing(MobilityError("The disk is full.")) == "The disk is full."
    assert "secret" not in failing(ValueError("secret"))


def test_old_finished_jobs_are_forgotten_and_running_ones_never():
    board, release = JobBoard(), threading.Event()
    running = board.start("test", "Slow", lambda job: release.wait())
    for _ in range(3 * KEPT_FINISHED_JOBS):
        board.start("test", "Quick", lambda job: None).wait()
    assert len(board.of_kind("test")) == KEPT_FINISHED_JOBS + 2
    assert board.get(running.id) is running
    release.set()
