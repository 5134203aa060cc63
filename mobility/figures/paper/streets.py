"""Street tiles for a figure. They are fetched only on request, since they tell a server where a case lies."""

import io
import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import numpy as np
from PIL import Image, UnidentifiedImageError

from mobility.core.errors import MobilityError
from mobility.figures.ground import Bounds

URL_VARIABLE, CREDIT_VARIABLE = "MOBILITY_TILE_URL", "MOBILITY_TILE_CREDIT"
_CARTO = "https://basemaps.cartocdn.com/light_all/{z}/{x}/{y}@2x.png"
_CARTO_CREDIT = "© OpenStreetMap contributors © CARTO"
POINTS_A_TILE = 170  # as printed, so that a street's name is near the figure's own smallest type
TILE_PIXELS = 512
DEEPEST_ZOOM = 19
TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class TileServer:
    url: str
    credit: str

    @classmethod
    def chosen(cls) -> "TileServer":
        """The server that the environment names, or else CARTO."""
        url = os.environ.get(URL_VARIABLE) or _CARTO
        if not url.startswith(("http://", "https://")) or not all(f"{{{part}}}" in url for part in "zxy"):
            raise MobilityError(
                f"{URL_VARIABLE} is an http or https address with {{z}}, {{x}} and {{y}} in it."
            )
        credit = _CARTO_CREDIT if url == _CARTO else f"Tiles: {urlsplit(url).hostname}"
        return cls(url, os.environ.get(CREDIT_VARIABLE) or credit)

    @property
    def host(self) -> str:
        """The server's name. A message gives only this, since the rest of the address can hold a key."""
        return urlsplit(self.url).hostname or ""

    def picture(self, view: Bounds, width: float) -> Any:
        """Rows of pixels from north to south, evenly spaced in degrees, for a map `width` points wide."""
        west, south, east, north = view
        zoom = min(max(round(math.log2(360 / (east - west) * width / POINTS_A_TILE)), 0), DEEPEST_ZOOM)
        side = 2**zoom * TILE_PIXELS
        columns = np.arange(int((west + 180) / 360 * side), int((east + 180) / 360 * side) + 1)
        top, bottom = _mercator(np.array([north, south])) * side
        rows = (_mercator(np.linspace(north, south, int(bottom - top) + 1)) * side).astype(int)
        xs = range(columns[0] // TILE_PIXELS, columns[-1] // TILE_PIXELS + 1)
        ys = range(rows[0] // TILE_PIXELS, rows[-1] // TILE_PIXELS + 1)

        def strip(y: int) -> Any:
            return np.hstack([_tile(self, zoom, x % 2**zoom, y) for x in xs])

        with ThreadPoolExecutor(2) as pool:
            mosaic = np.vstack(list(pool.map(strip, ys)))
        return mosaic[np.ix_(rows - ys[0] * TILE_PIXELS, columns - xs[0] * TILE_PIXELS)]


def _mercator(latitudes: Any) -> Any:
    """From 0 at the top of the world's map to 1 at its foot."""
    return (1 - np.arcsinh(np.tan(np.radians(np.clip(latitudes, -85, 85)))) / math.pi) / 2


@lru_cache(48)
def _tile(server: TileServer, zoom: int, x: int, y: int) -> Any:
    url = server.url.replace("{z}", str(zoom)).replace("{x}", str(x)).replace("{y}", str(y))
    try:
        with urlopen(Request(url, headers={"User-Agent": "mobility-lab"}), timeout=TIMEOUT_SECONDS) as reply:
            tile = Image.open(io.BytesIO(reply.read(2**23)))
        return np.asarray(tile.convert("RGB").resize((TILE_PIXELS, TILE_PIXELS)))
    except UnidentifiedImageError:
        problem = "its reply is no image"
    except OSError as error:
        problem = str(getattr(error, "reason", "") or error)
    except (HTTPException, ValueError):  # these quote the address
        problem = "its address or its reply is malformed"
    raise MobilityError(
        f"No street tile came from {server.host} ({problem}). Try again, or go without streets."
    )
