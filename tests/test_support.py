"""The other tests rest on this: their browser reaches only 127.0.0.1."""

from tests.support.endpoint import endpoint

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
