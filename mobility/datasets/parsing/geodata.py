"""Points in GeoJSON, a GeoPackage or GeoParquet, as a table with latitude and longitude in degrees."""

import io
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from mobility.core.errors import MobilityError
from mobility.datasets.parsing.columns import guess_columns, names_position
from mobility.datasets.parsing.documents import for_polygons, is_json, opening, read_json
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.table import TextTable
from mobility.datasets.parsing.values import degrees_of, series_text

_AREAS = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
_LINES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING)


def is_geodata(file: InputFile) -> bool:
    return file.suffix in (".geojson", ".gpkg") or (is_json(file) and '"Feature' in opening(file))


def read_layers(file: InputFile, ledger: Ledger) -> list[TextTable]:
    """A feature's number, from 1, stands for its line."""
    tables, kinds = [], set()
    with _intact(file):
        for layer, rows, shapes, crs in _geopackage(file) if file.suffix == ".gpkg" else _geojson(file):
            found = set(pd.unique(shapely.get_type_id(shapes)))
            timed = guess_columns(list(rows)).keys() & {"time", "date"}
            if shapely.GeometryType.POINT in found or (timed and found.isdisjoint(_LINES)):
                rows = with_degrees(rows, shapes, crs)
                cells = [series_text(rows[title]).fill_null("") for title in rows]
                origins = ledger.origin(file.name + f" [{layer}]" * bool(layer), 1) + np.arange(len(rows))
                tables.append(TextTable(list(rows), cells, origins, layer))
            kinds |= found
    if not tables:
        if not kinds.isdisjoint(_AREAS):
            raise MobilityError(f"{file.name} holds polygons, and no visits. {for_polygons()}")
        raise MobilityError(f"{file.name} holds no points. Export a point for each visit, with its time.")
    return tables


def located(table: pa.Table, file: InputFile) -> pa.Table:
    """A Parquet file's table, with degrees in place of the geometry that GeoParquet declares."""
    if not (declared := (table.schema.metadata or {}).get(b"geo")):
        return table
    with _intact(file):
        about = json.loads(declared)
        name = about["primary_column"]
        if pa.types.is_struct(table[name].type):
            shapes = shapely.points(*(axis.to_numpy() for axis in table[name].flatten()[:2]))
        else:
            shapes = shapely.from_wkb(table[name].to_numpy(), on_invalid="ignore")
        lon, lat = degrees_of(shapes, about["columns"][name].get("crs"))
    kept = [at for at, title in enumerate(table.column_names) if title != name and not names_position(title)]
    return table.select(kept).append_column("lat", [lat]).append_column("lon", [lon])


def with_degrees(rows: pd.DataFrame, shapes: Any, crs: Any) -> pd.DataFrame:
    """A geometry says where a row is, whatever other columns of coordinates were left beside it."""
    lon, lat = degrees_of(shapes, crs)
    return rows.drop(columns=[title for title in rows if names_position(str(title))]).assign(lat=lat, lon=lon)


def _geojson(file: InputFile) -> Iterator[tuple[str, pd.DataFrame, Any, Any]]:
    """Properties stay as they were written, which GDAL does not promise for times."""
    document = read_json(file, _compact)
    features = document.get("features", [document])
    geometries = [feature.get("geometry") for feature in features]
    rows = pd.DataFrame([feature.get("properties") or {} for feature in features], dtype=object)
    crs = (document.get("crs") or {}).get("properties", {}).get("name")
    del document, features
    points = np.array([it if isinstance(it, complex) else np.nan for it in geometries], complex)
    shapes, others = shapely.points(points.real, points.imag), np.flatnonzero(np.isnan(points))
    texts = [json.dumps(geometries[at], default=str) for at in others]
    shapes[others] = shapely.from_geojson(texts, on_invalid="ignore")
    yield "", rows, shapes, crs


def _compact(entry: dict[str, Any]) -> dict[str, Any]:
    """A feature's point becomes one number as soon as it is parsed, since a file may hold millions."""
    match entry.get("geometry"):
        case {"type": "Point", "coordinates": [x, y, *_]}:
            with suppress(TypeError, ValueError, OverflowError):
                entry["geometry"] = complex(float(x), float(y))
    return entry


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
