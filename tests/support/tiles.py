"""A tile server on loopback."""

import io
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


def colour_of(x, y):
    """Each tile is one colour, which says where it lies."""
    return 60 + x % 4 * 50, 60 + y % 4 * 50, 255


@contextmanager
def tile_server():
    """`server.env` points the product at it, and `server.asked` lists each (z, x, y). Set `server.status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            z, x, y = map(int, self.path.partition(".png")[0].split("/")[1:])
            server.asked.append((z, x, y))
            Image.new("RGB", (256, 256), colour_of(x, y)).save(file := io.BytesIO(), "png")
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(file.getvalue())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{y}}.png?key=secret"
        server.asked, server.status = [], 200
        server.env = {"MOBILITY_TILE_URL": url, "MOBILITY_TILE_CREDIT": "© Loopback maps"}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
