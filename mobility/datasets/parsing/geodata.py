"""Tables whose columns have types and geometries: Parquet, GeoJSON, GeoPackages and DataFrames."""

import io
import json
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
import shapely

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.datasets.parsing.columns import usual_columns
from mobility.datasets.parsing.files import DAMAGE, InputFile, refusing
from mobility.datasets.parsing.limits import check_parquet
from mobility.datasets.parsing.positions import degrees_of
from mobility.datasets.parsing.table import TextTable
from mobility.datasets.report import Ledger

_AREAS = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
_LINES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING)
_Layer = tuple[str, pd.DataFrame, Any, Any]  # its name, properties, geometries and coordinate system


def is_geodata(file: InputFile) -> bool:
    return file.suffix in (".geojson", ".gpkg") or (file.is_json and '"Feature' in file.opening)


def for_polygons() -> str:
    return f"Give polygons with {option('polygons')} or {option('areas')}, beside a file of visits."


def read_parquet(file: InputFile, ledger: Ledger) -> TextTable:
    """A Parquet file's table, with degrees in place of any geometry that GeoParquet declares."""
    message = "{name} is not a readable Parquet file ({cause}). Save it again, or export it as CSV."
    with refusing(file.name, message, *DAMAGE, pa.ArrowException, ValueError):
        parquet = pq.ParquetFile(pa.BufferReader(file.content()))
        # Of nested columns only a point's numbers are of use, and the others can be of any size.
        wanted = [it for it in parquet.schema_arrow if not pa.types.is_nested(it.type) or _is_point(it.type)]
        texts = [it.name for it in wanted if not pa.types.is_primitive(it.type)]
        check_parquet(file.name, file.limit, parquet, texts)
        typed, located = parquet.read([it.name for it in wanted]), None
        origins = ledger.origin(file.name, 1) + np.arange(len(typed))
        if declared := (typed.schema.metadata or {}).get(b"geo"):
            with _readable_features(file):
                about = json.loads(declared)
                name = about["primary_column"]
                located = degrees_of(_geometries(typed[name]), about["columns"][name].get("crs"))
                typed = typed.drop_columns(name)
        table = TextTable(typed.column_names, list(map(_column_text, typed.columns)), origins)
    return _with_degrees(table, *located) if located else table


def _is_point(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and all(pa.types.is_floating(part.type) for part in kind)


def _geometries(column: pa.ChunkedArray) -> Any:
    if pa.types.is_struct(column.type):
        return shapely.points(*(axis.to_numpy() for axis in column.flatten()[:2]))
    return shapely.from_wkb(column.to_numpy(), on_invalid="ignore")


def read_layers(file: InputFile, ledger: Ledger) -> list[TextTable]:
    """The layers that hold points. A feature's number, from 1, stands for its line."""
    tables, kinds = [], set()
    with _readable_features(file):
        for layer, rows, shapes, crs in _geopackage(file) if file.suffix == ".gpkg" else [_geojson(file)]:
            found = set(pd.unique(shapely.get_type_id(shapes)))
            timed = usual_columns(list(rows)).keys() & {"time", "date"}
            if shapely.GeometryType.POINT in found or (timed and found.isdisjoint(_LINES)):
                table = _frame_text(rows, ledger.origin(f"{file.name} [{layer}]" if layer else file.name, 1))
                tables.append(_with_degrees(replace(table, sheet=layer), *degrees_of(shapes, crs)))
            kinds |= found
    if tables:
        return tables
    if not kinds.isdisjoint(_AREAS):
        raise MobilityError(f"{file.name} holds polygons, and no visits. {for_polygons()}")
    raise MobilityError(f"{file.name} holds no points. Export a point for each visit, with its time.")


def _geojson(file: InputFile) -> _Layer:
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
    return "", rows, shapes, crs


def _compact(entry: dict[str, Any]) -> dict[str, Any]:
    """Turn a feature's point into one number as soon as it is parsed, since a file may hold millions."""
    match entry.get("geometry"):
        case {"type": "Point", "coordinates": [x, y, *_]}:
            with suppress(TypeError, ValueError, OverflowError):
                entry["geometry"] = complex(float(x), float(y))
    return entry


def _geopackage(file: InputFile) -> Iterator[_Layer]:
    from pyogrio import list_layers, raw

    if not (content := file.content()).startswith(b"SQLite format 3"):
        raise ValueError("it is no GeoPackage")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # that a file in memory lacks the ending .gpkg
        layers = [name for name, kind in list_layers(io.BytesIO(content)) if kind]
        found = [raw.read(io.BytesIO(content), layer=name, datetime_as_string=True) for name in layers]
    for name, (about, _, shapes, fields) in zip(layers, found, strict=True):
        rows = pd.DataFrame(dict(zip(about["fields"], fields, strict=True)), index=range(len(shapes)))
        yield name, rows, shapely.from_wkb(shapes, on_invalid="ignore"), about["crs"]


def _readable_features(file: InputFile) -> AbstractContextManager[None]:
    message = "Could not read the features in {name} ({cause}). Export it again."
    return refusing(file.name, message, RuntimeError, ValueError, KeyError, TypeError, AttributeError)


@dataclass(frozen=True, eq=False)
class InputFrame:
    """A DataFrame that stands where a path can. Unlike the DataFrame itself, it has a truth value."""

    rows: pd.DataFrame
    name: str = "the DataFrame"

    def as_file(self) -> InputFile:
        """The CSV that it would be saved as, so that it meets every check that a file does."""
        rows = with_index(self.rows)
        shaped = [title for title, kind in rows.dtypes.items() if kind.name == "geometry"]
        table = _frame_text(pd.DataFrame(rows).drop(columns=shaped))
        if shaped:
            shapes: Any = rows[getattr(rows, "active_geometry_name", None) or shaped[0]].array
            table = _with_degrees(table, *degrees_of(shapes, shapes.crs))
        # With no line breaks in cells, a line in the report is a row of the frame.
        cells = [pc.replace_substring_regex(column, r"[\r\n]+", " ") for column in table.cells]
        arrow_csv.write_csv(pa.table(cells, table.header), written := io.BytesIO())
        return InputFile.holding(self.name, written.getvalue() or b"\n")


def with_index(rows: pd.DataFrame) -> pd.DataFrame:
    """A frame with its index as a column, if that has a name or holds times, as trackintel's does."""
    if isinstance(rows.index, pd.DatetimeIndex) and rows.index.name is None:
        rows = rows.rename_axis("time")
    named = [name for name in rows.index.names if name is not None and name not in rows]
    return (rows.reset_index(named) if named else rows).reset_index(drop=True)


def _with_degrees(table: TextTable, lon: Any, lat: Any) -> TextTable:
    """The table with the columns `lat` and `lon`, in place of any other coordinates that it has."""
    usual = usual_columns(table.header)
    stale = {at for role in ("lat", "lon", "point") for at in usual.get(role, ())}
    kept = [at for at in range(len(table.header)) if at not in stale]
    header = [table.header[at] for at in kept] + ["lat", "lon"]
    cells = [table.cells[at] for at in kept] + [_series_text(pd.Series(axis)) for axis in (lat, lon)]
    return replace(table, header=header, cells=cells)


def _frame_text(rows: pd.DataFrame, first_origin: int = 0) -> TextTable:
    cells = [_series_text(column) for _, column in rows.items()]
    return TextTable(list(map(str, rows.columns)), cells, first_origin + np.arange(len(rows)))


def _series_text(column: "pd.Series[Any]") -> pa.ChunkedArray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    with suppress(pa.ArrowException, OverflowError):  # values of mixed types, or objects
        typed = pa.table({"values": column})["values"]
        if not isinstance(typed.type, pa.BaseExtensionType):  # such as periods, stored as a bare count
            return _column_text(typed)
    text = column.astype(object).map(str).where(column.notna(), "")
    return pa.chunked_array([pa.array(text, pa.string())])


def _column_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A typed column as the text that a CSV would hold."""
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz:
        column = pc.binary_join_element_wise(column.cast(pa.timestamp(kind.unit)).cast(pa.string()), "Z", "")
    elif pa.types.is_floating(kind) and pc.all(pc.equal(column, pc.trunc(column))).as_py():
        column = column.cast(pa.int64(), safe=False)  # ids that a missing value made floats
    elif pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        column = pa.chunked_array([shapely.to_wkt(_geometries(column), rounding_precision=-1)], pa.string())
    elif pa.types.is_nested(kind):
        column = pa.chunked_array([pa.nulls(len(column))])
    return column.cast(pa.string()).fill_null("")
