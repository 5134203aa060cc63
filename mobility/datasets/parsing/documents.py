"""JSON and web pages: reading the one, and saying what either is when it holds no table."""

import json
import re
from collections.abc import Callable
from typing import Any

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.datasets.parsing.files import InputFile

_JSON = re.compile(r'\{\s*["}]|\[\s*(\{|\[|\]|"[^"]*"\s*[,\]]|[-\d.]+\s*,)')


def opening(file: InputFile) -> str:
    return "".join(line[:4000] for line in file.first_lines)[:4000].lstrip()


def is_json(file: InputFile) -> bool:
    return bool(_JSON.match(opening(file)))


def read_json(file: InputFile, compact: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """`compact` is given each object as it is parsed, and what it returns is kept in its place."""
    try:
        return json.loads(file.text().decode(), object_hook=compact)
    except (ValueError, RecursionError) as error:
        raise MobilityError(f"{file.name} is not valid JSON ({str(error)[:80]}). Export it again.") from error


def what_else(file: InputFile) -> str | None:
    """What a file is and what to do with it, if it is plainly no table."""
    start, own = opening(file), f"Save it as CSV, or read it with a function of your own: {option('reader')}."
    if file.suffix == ".shp":
        return f"{file.name} is a shapefile. {for_polygons()} Save points as GeoJSON or a GeoPackage."
    if is_json(file):
        keys = ", ".join(list(dict.fromkeys(re.findall(r'"([^"]{1,40})"\s*:', start)))[:5])
        holding = f", with the keys {keys}" * bool(keys)
        return f"{file.name} is JSON{holding}, but neither GeoJSON nor Google's location history. {own}"
    if re.match(r"(?is)<(!doctype html|html|head|body|table|meta|div|script)|<[?!].*<html", start):
        return (
            f"{file.name} is a web page (HTML), and not data. A download that needs a login, or a link to a "
            "page about the file, gives one. Download the file itself."
        )
    if re.match(r"<(\?xml|kml|gpx)", start):
        return f"{file.name} is XML, and only a file that ends in .gpx is read as that. {own}"
    if start.startswith("version https://git-lfs"):
        return f"{file.name} is a Git LFS pointer, and not the data. Run git lfs pull, or download the file."
    return None


def for_polygons() -> str:
    return f"Give polygons with {option('polygons')} or {option('areas')}, beside a file of visits."
