"""Quick starts: each program is forked from one process, which has done the slow imports once."""

import atexit
import multiprocessing
import os
import sys
import tempfile
import threading
from contextlib import chdir, contextmanager
from pathlib import Path

MOBILITY = "from mobility.cli import main; main()"

_PATH = list(sys.path)  # as it is before any test has added to it
FORKS = sys.platform == "linux"  # macOS's own libraries may not survive a fork
_STARTER = multiprocessing.get_context("forkserver" if FORKS else "spawn")
if FORKS:
    _STARTER.set_forkserver_preload(["tests.support.preloaded"])


@contextmanager
def started(source, *arguments, env=None, stdout=os.devnull, stderr=None):
    """Like `python -c SOURCE ARGUMENT...`, with its output sent to files. It is killed as the block ends."""
    given = (
        source,
        list(map(str, arguments)),
        {**os.environ, **(env or {})},
        Path.cwd(),
        _PATH,
        stdout,
        stderr,
    )
    process = _STARTER.Process(target=_run, args=given)
    with chdir(Path(__file__).parents[2]):  # where the first start finds the module to preload
        process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _run(source, arguments, env, folder, path, *outputs):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None  # or it would not be looked up in that environment
    sys.argv, sys.path = ["-c", *arguments], ["", *path]
    for stream, output in zip((sys.stdout, sys.stderr), outputs, strict=True):
        if output:
            os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream.fileno())
    atexit._clear()
    try:
        exec(source, {"__name__": "__main__"})
    finally:  # the interpreter's own ending, which a forked process skips
        threading._shutdown()
        atexit._run_exitfuncs()
