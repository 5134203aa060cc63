"""One action makes one entry in the browser's history.

Streamlit pushes an entry for every change of the address, so Back would land on half-made views. The script
below must be in place before the first change, which rules out a component: it is put into the page itself.
"""

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SCRIPT = b"""<script>
(() => {
  let acted = false
  for (const kind of ["pointerdown", "keydown", "input", "drop"])
    addEventListener(kind, () => { acted = true }, true)
  addEventListener("popstate", () => { acted = false }, true)
  const push = history.pushState.bind(history)
  history.pushState = (...entry) => {
    acted ? push(...entry) : history.replaceState(...entry)
    acted = false
  }
})()
</script>"""
_WOULD_ALTER_THE_BODY = (b"accept-encoding", b"if-none-match", b"if-modified-since", b"range")


class OneEntryAnAction:
    """ASGI middleware that adds the script to the dashboard's page."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or "text/html" not in Headers(scope=scope).get("accept", ""):
            await self.app(scope, receive, send)
            return
        is_page = False

        async def with_script(message: Message) -> None:
            nonlocal is_page
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                is_page = (
                    "text/html" in headers.get("content-type", "") and "content-disposition" not in headers
                )
                if is_page:
                    del headers["content-length"]
            elif is_page and "body" in message:
                message["body"] = message["body"].replace(b"</head>", _SCRIPT + b"</head>", 1)
            await send(message)

        plain = [header for header in scope["headers"] if header[0] not in _WOULD_ALTER_THE_BODY]
        await self.app({**scope, "headers": plain}, receive, with_script)
