"""Simulated GPS whose true stays are known, and GeoLife's layout to write it in."""

import numpy as np
import pandas as pd

from mobility.core.geography import KM_PER_DEGREE

START = 1_212_336_000  # midnight in Beijing on Monday 2 June 2008
PREAMBLE = "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8421376\n0\n"


def simulate(seed=0, users=3, days=10, every=60, noise_metres=12):
    """People who go home, work, somewhere, home, with the logger off at night. Returns fixes and stays."""
    rng = np.random.default_rng(seed)
    fixes, stays = [], []
    for user in (f"{number:03}" for number in range(users)):
        lattice = rng.choice(100, 6, replace=False)  # places at least a kilometre apart
        places = np.column_stack([116.3 + lattice % 10 * 0.015, 39.9 + lattice // 10 * 0.012])
        for day in range(days):
            now, corners = START + day * 86_400 + 7 * 3600 + int(rng.integers(1800)), []
            route = [0, 1, int(rng.integers(2, 6)), 0]
            for place, following, minutes in zip(route, [*route[1:], 0], (45, 420, 60, 120), strict=True):
                end = now + int(minutes * 60 * rng.uniform(0.7, 1.2))
                stays.append((user, now, *places[place]))
                corners += [(now, *places[place]), (end, *places[place])]
                now = end + int(np.hypot(*(places[following] - places[place])) * KM_PER_DEGREE * 1000 / 7)
            when, lon, lat = np.array(corners).T
            time = np.arange(when[0], when[-1], every).astype(np.int64)
            noise = rng.normal(0, noise_metres / 1000 / KM_PER_DEGREE, (2, len(time)))
            position = {
                "lon": np.interp(time, when, lon) + noise[0],
                "lat": np.interp(time, when, lat) + noise[1],
            }
            fixes.append(pd.DataFrame({"user": user, "time": time, **position}).round(6))
    return pd.concat(fixes, ignore_index=True), pd.DataFrame(stays, columns=["user", "time", "lon", "lat"])


def write_geolife(fixes, folder):
    for (user, day), track in fixes.groupby(["user", (fixes["time"] - START) // 86_400]):
        stamps = np.datetime_as_string(track["time"].to_numpy().astype("datetime64[s]"))
        lines = (
            f"{lat},{lon},0,492,{time / 86_400 + 25_569:.10f},{stamp[:10]},{stamp[11:]}\n"
            for lat, lon, time, stamp in zip(track["lat"], track["lon"], track["time"], stamps, strict=True)
        )
        path = folder / "Data" / user / "Trajectory" / f"{day:014}.plt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(PREAMBLE + "".join(lines), encoding="ascii", newline="\r\n")
    return folder
