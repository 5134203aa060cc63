"""GeoJSON, GeoPackages, GeoParquet and DataFrames, as tables with latitude and longitude in degrees."""

import io
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import shapely

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.datasets.parsing.columns import usual_columns
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.table import Ledger, TextTable
from mobility.datasets.parsing.values import degrees_of, series_text

_AREAS = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
_LINES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING)


def is_geodata(file: InputFile) -> bool:
    return file.suffix in (".geojson", ".gpkg") or (file.is_json and '"Feature' in file.opening)


def read_layers(file: InputFile, ledger: Ledger) -> list[TextTable]:
    """The layers that hold points. A feature's number, from 1, stands for its line."""
    tables, kinds = [], set()
    with _intact(file):
        for layer, rows, shapes, crs in _geopackage(file) if file.suffix == ".gpkg" else _geojson(file):
            found = set(pd.unique(shapely.get_type_id(shapes)))
            timed = usual_columns(list(rows)).keys() & {"time", "date"}
            if shapely.GeometryType.POINT in found or (timed and found.isdisjoint(_LINES)):
                rows = with_degrees(rows, shapes, crs)
                cells = [series_text(rows[title]).fill_null("") for title in rows]
                origins = ledger.origin(f"{file.name} [{layer}]" if layer else file.name, 1) + np.arange(
                    len(rows)
                )
                tables.append(TextTable(list(rows), cells, origins, sheet=layer))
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
    kept = [at for at, title in enumerate(table.column_names) if title != name and not _names_position(title)]
    return table.select(kept).append_column("lat", [lat]).append_column("lon", [lon])


def with_degrees(rows: pd.DataFrame, shapes: Any, crs: Any) -> pd.DataFrame:
    """The rows with `lat` and `lon` from their geometry, in place of any other columns of coordinates."""
    lon, lat = degrees_of(shapes, crs)
    return rows.drop(columns=[title for title in rows if _names_position(str(title))]).assign(
        lat=lat, lon=lon
    )


def _geojson(file: InputFile) -> Iterator[tuple[str, pd.DataFrame, Any, Any]]:
    """The one layer of a GeoJSON file. GDAL is not used, since it would rewrite the times."""
    document = file.json(_compact)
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
    """Turn a feature's point into one number as soon as it is parsed, since a file may hold millions."""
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


def for_polygons() -> str:
    return f"Give polygons with {option('polygons')} or {option('areas')}, beside a file of visits."


def _names_position(title: str) -> bool:
    return not usual_columns([title]).keys().isdisjoint({"lat", "lon", "point"})


@dataclass(frozen=True, eq=False)
class InputFrame:
    """A DataFrame that stands where a path can. Unlike the DataFrame itself, it has a truth value."""

    rows: pd.DataFrame
    name: str = "the DataFrame"

    def as_file(self) -> InputFile:
        """The CSV that it would be saved as, so that it meets every check that a file does."""
        rows = _located(with_index(self.rows))
        cells = [_text(rows.iloc[:, at]) for at in range(rows.shape[1])]
        arrow_csv.write_csv(pa.table(cells, list(map(str, rows.columns))), written := io.BytesIO())
        return InputFile.holding(self.name, written.getvalue() or b"\n")


def with_index(rows: pd.DataFrame) -> pd.DataFrame:
    """A frame with its index as a column, if that has a name or holds times, as trackintel's does."""
    if isinstance(rows.index, pd.DatetimeIndex) and rows.index.name is None:
        rows = rows.rename_axis("time")
    named = [name for name in rows.index.names if name is not None and name not in rows]
    return (rows.reset_index(named) if named else rows).reset_index(drop=True)


def _located(rows: pd.DataFrame) -> pd.DataFrame:
    shaped = [title for title, kind in rows.dtypes.items() if kind.name == "geometry"]
    if not shaped:
        return rows
    shapes: Any = rows[getattr(rows, "active_geometry_name", None) or shaped[0]].array
    return with_degrees(pd.DataFrame(rows).drop(columns=shaped), shapes, shapes.crs)


def _text(column: "pd.Series[object]") -> pa.ChunkedArray:
    """A column as text with no line breaks, so that a line in the report is a row of the frame."""
    return pc.replace_substring_regex(series_text(column), r"[\r\n]+", " ")
