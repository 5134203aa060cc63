import subprocess
import sys

SCRIPT = """
import sys
{before}
import mobility
from mobility.methods.registry import METHODS

print(METHODS["rotan"].summary)
assert mobility.predict("demo", "u16", "2025-05-10T11:44", "markov").ranking
{after}
"""


def printed(before="", after=""):
    script = SCRIPT.format(before=before, after=after)
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)


def test_torch_is_not_imported_until_a_trained_baseline_is_used():
    assert printed(after="assert 'torch' not in sys.modules").returncode == 0


def test_without_torch_they_are_listed_and_refused_with_the_install_command():
    done = printed("sys.modules['torch'] = None", "mobility.evaluate('demo', 'rotan')")
    assert "pip install '.[neural]'" in done.stdout
    assert "MobilityError: rotan needs PyTorch" in done.stderr
    assert "pip install '.[neural]'" in done.stderr
