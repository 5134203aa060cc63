"""The other tests rest on these: their browser reaches only 127.0.0.1, and their programs start afresh."""

from tests.support.endpoint import endpoint
from tests.support.processes import FORKS, started

FETCH = "(url) => fetch(url, { mode: 'no-cors' }).then(() => 'reached', () => 'failed')"


def test_a_request_to_any_other_host_is_listed_and_never_sent(page):
    with endpoint() as server:
        page.goto(server.url)
        assert page.evaluate(FETCH, server.url) == "reached"
        server.headers.clear()
        by_name = server.url.replace("127.0.0.1", "localhost")
        assert page.evaluate(FETCH, by_name) == "failed"
        assert not [each for each in server.headers if "localhost" in each["host"]]
    assert page.outside_requests == [by_name]


def test_a_program_gets_the_tests_folder_and_environment_and_gives_its_exit_code(tmp_path, monkeypatch):
    source = """
import os, sys
print(os.getcwd(), os.environ["WORD"], sys.argv[1], "tests.support.preloaded" in sys.modules)
sys.exit(3)
"""
    monkeypatch.chdir(tmp_path)
    for word in ("one", "two"):
        monkeypatch.setenv("WORD", word)
        with started(source, 7, stdout=word) as process:
            process.join()
        assert (process.exitcode, (tmp_path / word).read_text()) == (3, f"{tmp_path} {word} 7 {FORKS}\n")
