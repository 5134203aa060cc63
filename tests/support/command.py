"""The command line, run in this process, or in one of its own where that matters."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout

from mobility import cli

COMMAND = [sys.executable, "-m", "mobility"]


def run(*arguments):
    """What the command printed, and its exit code."""
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    code = 0
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            cli.run(list(map(str, arguments)))
        except SystemExit as ending:
            code = ending.code or 0
    printed = (stream.buffer.getvalue().decode().replace("\r\n", "\n") for stream in (stdout, stderr))
    return subprocess.CompletedProcess(arguments, code, *printed)


def run_apart(*arguments):
    """As `run`, in a new process: for what must outlive one, or is written straight to its output."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", check=False
    )


def run_json(*arguments):
    done = run(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*arguments):
    """The one message that a mistake earns."""
    done = run(*arguments)
    assert done.returncode != 0
    return done.stderr
