"""Generated check-ins and GPS fixes in each layout that can be imported, for timing only."""

import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from benchmarks.generated import write_checkins
from tests.support.tracks import simulate

_FIXES_A_DAY = 1200  # at least, with one every 30 seconds


def csv(folder: Path, rows: int) -> Path:
    return write_checkins(folder / "checkins.csv", rows, rows // 10)


def _checkins(folder: Path, rows: int) -> pd.DataFrame:
    return pd.read_csv(csv(folder, rows), parse_dates=["utc_time"])


def excel(folder: Path, rows: int) -> Path:
    table = _checkins(folder, rows)
    table["utc_time"] = table["utc_time"].dt.tz_localize(None)
    table.to_excel(path := folder / "checkins.xlsx", index=False)
    return path


def parquet(folder: Path, rows: int) -> Path:
    _checkins(folder, rows).to_parquet(path := folder / "checkins.parquet")
    return path


def _points(folder: Path, rows: int) -> gpd.GeoDataFrame:
    table = pd.read_csv(csv(folder, rows))
    return gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.pop("lon"), table.pop("lat"), crs=4326))


def geojson(folder: Path, rows: int) -> Path:
    _points(folder, rows).to_file(path := folder / "checkins.geojson")
    return path


def geopackage(folder: Path, rows: int) -> Path:
    _points(folder, rows).to_crs(3857).to_file(path := folder / "checkins.gpkg", SPATIAL_INDEX="NO")
    return path


def geoparquet(folder: Path, rows: int) -> Path:
    _points(folder, rows).to_crs(3857).to_parquet(path := folder / "checkins.parquet")
    return path


def massive_steps(folder: Path, rows: int) -> Path:
    table = _checkins(folder, rows).rename(columns={"category": "venue_category"})
    table.insert(0, "trail_id", "2013_" + (table.index // 3).astype(str))
    table.assign(
        name="Venue " + table["venue_id"].astype(str),
        address="1 High Street, Floor 2",
        venue_city="New York",
        timestamp=table.pop("utc_time").dt.tz_localize(None),
    ).to_csv(path := folder / "new_york_checkins.csv", index=False)
    return path


def atomic(folder: Path, rows: int) -> Path:
    table = _checkins(folder, rows)
    venues = table.drop_duplicates("venue_id")
    points = [f"[{lon},{lat}]" for lon, lat in zip(venues["lon"], venues["lat"], strict=True)]
    places = {"geo_id": venues["venue_id"], "type": "Point", "coordinates": points}
    pd.DataFrame(places | {"venue_category_name": venues["category"]}).to_csv(
        folder / "city.geo", index=False
    )
    visits = {"type": "trajectory", "time": _iso(table["utc_time"].dt.tz_localize(None).to_numpy())}
    visits |= {"entity_id": table["user_id"], "location": table["venue_id"]}
    pd.DataFrame(visits).to_csv(path := folder / "city.dyna", index_label="dyna_id")
    return path


def _iso(times: np.ndarray) -> np.ndarray:
    return np.datetime_as_string(times.astype("datetime64[s]"), timezone="UTC")


def _fixes(rows: int) -> pd.DataFrame:
    fixes = simulate(users=1, days=rows // _FIXES_A_DAY + 1, every=30)[0][:rows]
    return fixes.assign(time=_iso(fixes["time"].to_numpy()))[["time", "lat", "lon"]]


def gpx(folder: Path, rows: int) -> Path:
    fixes = _fixes(rows)
    for day, track in fixes.groupby(fixes["time"].str[:10]):
        points = "".join(
            f'<trkpt lat="{lat}" lon="{lon}">\n <ele>50.0</ele>\n <time>{time}</time>\n</trkpt>\n'
            for time, lat, lon in track.to_numpy()
        )
        (folder / f"{day}.gpx").write_text(f"<gpx><trk><trkseg>\n{points}</trkseg></trk></gpx>", "utf-8")
    return folder


def google_records(folder: Path, rows: int) -> Path:
    locations = [
        {"latitudeE7": int(lat * 1e7), "longitudeE7": int(lon * 1e7), "accuracy": 12, "timestamp": time}
        for time, lat, lon in _fixes(rows).to_numpy()
    ]
    (path := folder / "Records.json").write_text(json.dumps({"locations": locations}, indent=2), "utf-8")
    return path


def google_timeline(folder: Path, rows: int) -> Path:
    """One person, with a visit every hour."""
    table = _checkins(folder, rows)
    times = _iso(1_300_000_000 + 3600 * np.arange(rows))
    segments = [
        {
            "startTime": time,
            "visit": {"topCandidate": {"placeId": place, "placeLocation": {"latLng": f"{lat}°, {lon}°"}}},
        }
        for time, place, lat, lon in zip(times, table["venue_id"], table["lat"], table["lon"], strict=True)
    ]
    document = json.dumps({"semanticSegments": segments}, indent=2, ensure_ascii=False)
    (path := folder / "Timeline.json").write_text(document, "utf-8")
    return path
