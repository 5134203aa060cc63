"""The command line, run in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.processes import MOBILITY, started

COMMAND = [sys.executable, "-m", "mobility"]


def run(*arguments):
    with TemporaryDirectory() as folder:
        stdout, stderr = outputs = Path(folder, "stdout"), Path(folder, "stderr")
        with started(MOBILITY, *arguments, stdout=stdout, stderr=stderr) as process:
            process.join()
        printed = (each.read_text("utf-8") for each in outputs)
        return subprocess.CompletedProcess(arguments, process.exitcode, *printed)


def run_json(*arguments):
    done = run(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*arguments):
    """The one message that a mistake earns."""
    done = run(*arguments)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr
