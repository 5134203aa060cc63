"""Points in GeoJSON, a GeoPackage or GeoParquet, as a table with latitude and longitude in degrees."""

import io
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from mobility.core.arrays import Floats
from mobility.core.errors import MobilityError
from mobility.datasets.parsing.columns import guess_columns, names_position
from mobility.datasets.parsing.documents import for_polygons, is_json, opening, read_json
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.table import TextTable
from mobility.datasets.parsing.values import column_text, series_text

_AREAS = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
_LINES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING)


def is_geodata(file: InputFile) -> bool:
    return file.suffix in (".geojson", ".gpkg") or (is_json(file) and '"Feature' in opening(file))


def read_layers(file: InputFile, ledger: Ledger) -> list[TextTable]:
    """A feature's number, from 1, stands for its line."""
    tables, kinds = [], set()
    with _intact(file):
        for layer, rows, shapes, crs in _geopackage(file) if file.suffix == ".gpkg" else _geojson(file):
            cells = [series_text(rows[title]).fill_null("") for title in rows]
            origins = ledger.origin(file.name + f" [{layer}]" * bool(layer), 1) + np.arange(len(shapes))
            table, found = (
                TextTable(list(map(str, rows)), cells, origins, layer),
                set(shapely.get_type_id(shapes)),
            )
            timed = guess_columns(table.header).keys() & {"time", "date"}
            if shapely.GeometryType.POINT in found or (timed and found.isdisjoint(_LINES)):
                tables.append(_with_degrees(table, shapes, crs))
            kinds |= found
    if not tables:
        if not kinds.isdisjoint(_AREAS):
            raise MobilityError(f"{file.name} holds polygons, and no visits. {for_polygons()}")
        raise MobilityError(f"{file.name} holds no points. Export a point for each visit, with its time.")
    return tables


def located(table: TextTable, parquet: pa.Table, file: InputFile) -> TextTable:
    """A Parquet file's table, with degrees in place of the geometry that GeoParquet declares."""
    if not (declared := (parquet.schema.metadata or {}).get(b"geo")):
        return table
    with _intact(file):
        about = json.loads(declared)
        name = about["primary_column"]
        if pa.types.is_struct(parquet[name].type):
            shapes = shapely.points(*(axis.to_numpy() for axis in parquet[name].flatten()[:2]))
        else:
            shapes = shapely.from_wkt(column_text(parquet[name]).to_numpy(), on_invalid="ignore")
        return _with_degrees(table, shapes, about["columns"][name].get("crs"), name)


def degrees_of(shapes: Any, crs: Any) -> tuple[Floats, Floats]:
    """Longitude and latitude. A line or an area lies at a point inside it."""
    points = np.array(shapes, object)
    extended = shapely.get_type_id(points) > shapely.GeometryType.POINT
    points[extended] = shapely.point_on_surface(points[extended])
    points[shapely.is_empty(points)] = None
    x, y = shapely.get_x(points), shapely.get_y(points)
    if not crs:
        return x, y
    from pyproj import CRS, Transformer

    return Transformer.from_crs(CRS.from_user_input(crs), 4326, always_xy=True).transform(x, y)


def _with_degrees(table: TextTable, shapes: Any, crs: Any, geometry: str = "") -> TextTable:
    """A geometry says where a row is, whatever other columns of coordinates were left beside it."""
    x, y = degrees_of(shapes, crs)
    kept = [at for at, title in enumerate(table.header) if title != geometry and not names_position(title)]
    degrees = [pa.chunked_array([pa.array(axis).cast(pa.string())]) for axis in (y, x)]
    header = [*(table.header[at] for at in kept), "lat", "lon"]
    return TextTable(header, [*(table.cells[at] for at in kept), *degrees], table.origins, table.sheet)


def _geojson(file: InputFile) -> Iterator[tuple[str, pd.DataFrame, Any, Any]]:
    """Properties stay as they were written, which GDAL does not promise for times."""
    document = read_json(file)
    features = document.get("features", [document])
    shapes = shapely.from_geojson([json.dumps(it.get("geometry")) for it in features], on_invalid="ignore")
    rows = pd.DataFrame([feature.get("properties") or {} for feature in features], dtype=object)
    yield "", rows, shapes, (document.get("crs") or {}).get("properties", {}).get("name")


def _geopackage(file: InputFile) -> Iterator[tuple[str, pd.DataFrame, Any, Any]]:
    from pyogrio import list_layers, raw

    if not (content := file.content()).startswith(b"SQLite format 3"):
        raise ValueError("it is no GeoPackage")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # that a file in memory lacks the ending .gpkg
        layers = [name for name, kind in list_layers(io.BytesIO(content)) if kind]
        found = [raw.read(io.BytesIO(content), layer=name, datetime_as_string=True) for name in layers]
    for name, (about, _, shapes, fields) in zip(layers, found, strict=True):
        rows = pd.DataFrame(dict(zip(about["fields"], fields, strict=True)))
        yield name, rows, shapely.from_wkb(shapes, on_invalid="ignore"), about["crs"]


@contextmanager
def _intact(file: InputFile) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise MobilityError(
            f"Could not read the features in {file.name} ({str(error)[:80]}). Export it again."
        ) from error
