"""Named polygons from GeoJSON, a GeoPackage or a shapefile, in any coordinate system."""

import json
import zipfile
from pathlib import Path
from typing import Any, ClassVar

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import ProjError

from mobility.core.arrays import Floats, Ints, Texts
from mobility.core.errors import MobilityError
from mobility.core.geography import Surface
from mobility.core.spelling import option
from mobility.datasets.model import PlaceKind
from mobility.datasets.options import MAX_FILE_BYTES, POLYGON_SUFFIXES, PathLike
from mobility.datasets.parsing.files import existing
from mobility.datasets.parsing.geodata import InputFrame, with_index
from mobility.datasets.parsing.limits import UnpackLimit, check_zip
from mobility.datasets.questions import quoted_list
from mobility.datasets.tessellation import OUTSIDE

_POINTS_AT_ONCE = 250_000
_OUTLINE_TOLERANCE = 2e-5  # degrees, about 2 m; for drawing only
_BACKDROP_TOLERANCE = 3e-4


class Polygons:
    """A `Tessellation` whose places are the user's polygons. `role` is the option that gave them."""

    kind: ClassVar[PlaceKind] = "polygons"
    surface: ClassVar[Surface] = "earth"

    def __init__(
        self, given: PathLike | InputFrame, name_column: str | None = None, role: str = "polygons"
    ) -> None:
        frame = _of_frame(given, role) if isinstance(given, InputFrame) else _read(existing(given), role)
        attributes = pd.DataFrame(frame.drop(columns=frame.geometry.name))
        if name_column and name_column not in attributes:
            raise MobilityError(
                f"The polygons have no property {name_column!r}. "
                f"Give {option('polygon_name')} one of: {quoted_list(list(attributes))}."
            )
        self.name_column = name_column or _likeliest_name(attributes)
        names = attributes[self.name_column] if self.name_column else pd.Series("", attributes.index)
        names = names.astype("string").fillna("").str.strip()
        names = names.where(names != "", [f"Area {number + 1}" for number in attributes.index])
        while (repeat := names.groupby(names).cumcount()).any():
            names = names.where(repeat == 0, names + " (" + (repeat + 1).astype("string") + ")")
        shapes = shapely.make_valid(shapely.force_2d(frame.geometry.to_numpy()))
        largest_first = np.argsort(-shapely.area(shapes), kind="stable")
        self._names, self._shapes = names.to_numpy(object)[largest_first], shapes[largest_first]
        self._tree = shapely.STRtree(self._shapes)
        shapely.prepare(self._shapes)

    def locate(self, x: Floats, y: Floats) -> Ints:
        """The polygon that holds each point. Where they overlap, the smallest wins."""
        codes = np.full(len(x), OUTSIDE)
        for start in range(0, len(x), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            point, polygon = self._tree.query(shapely.points(x[part], y[part]))
            inside = shapely.intersects_xy(self._shapes[polygon], x[part][point], y[part][point])
            np.maximum.at(codes[part], point[inside], polygon[inside])
        return codes

    def describe(self, codes: Ints) -> pd.DataFrame:
        shapes, names = self._shapes[codes], self._names[codes]
        centres = shapely.centroid(shapes)
        x, y = shapely.get_coordinates(
            np.where(shapely.contains(shapes, centres), centres, shapely.point_on_surface(shapes))
        ).T
        outlines = shapely.to_wkb(shapely.simplify(shapely.buffer(shapes, 0), _OUTLINE_TOLERANCE))
        return pd.DataFrame({"id": names, "name": names, "x": x, "y": y, "shape": outlines})

    def names_at(self, x: Floats, y: Floats) -> Texts:
        """The name of the polygon that holds each point, or an empty one."""
        return np.append(self._names, "")[self.locate(x, y)]

    def backdrop(self) -> tuple[dict[str, Any], ...]:
        """The outlines, to draw under a map."""
        shapes = shapely.simplify(shapely.buffer(self._shapes, 0), _BACKDROP_TOLERANCE)
        shapes = shapely.transform(shapes, lambda points: points.round(5))
        return tuple(
            {
                "type": "Feature",
                "properties": {"kind": "district", "name": name},
                "geometry": json.loads(shapely.to_geojson(shape)),
            }
            for name, shape in zip(self._names, shapes, strict=True)
            if not shape.is_empty
        )


def _read(path: Path, role: str) -> gpd.GeoDataFrame:
    """The polygons of the file's first layer that has any, in longitude and latitude."""
    remedy = f"Give {option(role)} a GeoJSON file, a GeoPackage or a zipped shapefile of polygons."
    if path.suffix.lower() not in POLYGON_SUFFIXES or path.stat().st_size > MAX_FILE_BYTES:
        raise MobilityError(f"{path.name} is not a polygon file of up to {MAX_FILE_BYTES >> 30} GB. {remedy}")
    try:
        for source in _sources(path.resolve()):
            for layer in gpd.list_layers(source).dropna()["name"]:
                if len(frame := _polygons_in(gpd.read_file(source, layer=layer))):
                    return _in_degrees(frame, path.name)
    except (DataSourceError, DataLayerError, ProjError, zipfile.BadZipFile, OSError, ValueError) as error:
        raise MobilityError(f"Could not read {path.name} as polygons. {remedy}") from error
    raise MobilityError(f"{path.name} holds no polygons. {remedy}")


def _of_frame(given: InputFrame, role: str) -> gpd.GeoDataFrame:
    rows = with_index(given.rows).rename(columns=str)
    if not getattr(rows, "active_geometry_name", None) or not len(frame := _polygons_in(rows)):
        raise MobilityError(f"Give {option(role)} a GeoDataFrame whose geometry holds polygons.")
    return _in_degrees(frame, given.name)


def _polygons_in(frame: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    return frame[frame.geom_type.isin(["Polygon", "MultiPolygon"]) & ~frame.is_empty]


def _sources(path: Path) -> list[str]:
    """What GDAL is to open: the file itself, or each file of features in a zip."""
    if path.suffix.lower() != ".zip":
        return [str(path)]
    with zipfile.ZipFile(path) as archive:
        check_zip(path.name, UnpackLimit(path.name, path.stat().st_size), archive)
        names = [name for name in archive.namelist() if name.lower().endswith((".shp", ".geojson", ".gpkg"))]
    return [f"/vsizip/{path}/{name}" for name in names if not name.startswith("__MACOSX")]


def _in_degrees(frame: gpd.GeoDataFrame, file: str) -> gpd.GeoDataFrame:
    frame = frame.to_crs(4326) if frame.crs else frame
    if not (np.abs(frame.total_bounds) <= [180.01, 90.01, 180.01, 90.01]).all():
        raise MobilityError(
            f"The coordinates in {file} are not degrees, and it does not say what they are. "
            "Export it again with its coordinate system (for a shapefile, the .prj file)."
        )
    return frame


def _likeliest_name(attributes: pd.DataFrame) -> str | None:
    """The property that tells most polygons apart in words, preferring one that is called a name."""

    def merit(column: str) -> float:
        distinct = attributes[column].dropna().astype("string").drop_duplicates()
        in_words = sum(sum(map(str.isalpha, text)) > 2 * sum(map(str.isdigit, text)) for text in distinct)
        is_name = "name" in column.casefold()
        return 2 * len(distinct) + (column.casefold() == "name") if is_name else in_words + len(distinct) / 10

    return max(attributes, key=merit, default=None)
