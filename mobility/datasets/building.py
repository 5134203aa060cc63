"""From a reader's rows to a dataset: the zone, the places, slots or stays, and the filters."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Floats, Ints
from mobility.core.clock import DAY, Clock
from mobility.core.errors import MobilityError
from mobility.core.geography import distance_km
from mobility.core.spelling import option
from mobility.core.wording import first_few
from mobility.datasets import filters, local_times, merged_ids, tracks
from mobility.datasets.gps import StayRule, find_stays, slot_visits
from mobility.datasets.model import Dataset, DatasetInfo
from mobility.datasets.options import DEFAULT_GRID_METRES, DEFAULT_SLOT_MINUTES
from mobility.datasets.parsing.rows import NO_POSITION
from mobility.datasets.place_files import read_places
from mobility.datasets.readers.base import ImportInput, RawRows
from mobility.datasets.split_ids import with_one_spelling
from mobility.datasets.tessellation import OUTSIDE, EarthGrid, PlaneGrid, Tessellation, count_pois

OUTSIDE_POLYGONS = "outside every polygon"
_SHOWN_OUTSIDE = 2000


class Builder:
    """Works on `rows`. Whatever leaves them goes through `_keep`, and so into the ledger."""

    def __init__(self, raw: RawRows, source: ImportInput) -> None:
        self.rows, self._raw, self._source = raw.rows, raw, source
        self._options, self._ledger = source.options, source.ledger
        self._clock = Clock("UTC")
        self._surface = raw.tessellation.surface if raw.tessellation else source.surface
        self.outside: Floats = np.zeros((0, 2))  # a sample of the points that no polygon holds

    def build(self, name: str, credit: str) -> Dataset:
        self._require_rows()
        if "place" in self.rows and (self.rows["place"] == "").all():  # GPS fixes, in a layout made for more
            del self.rows["place"]
            self._keep(self.rows["x"].notna().to_numpy(), NO_POSITION)
        # A publisher's ids and clocks are known, and the papers' figures rest on every one of their rows.
        doubted = not credit
        for field in self.rows.filter(["user", "place", "category"]) if doubted else ():
            self.rows[field] = with_one_spelling(self.rows[field], self._ledger)
        tessellation, catalogue = self._tessellation(), self._raw.pois
        if catalogue is None and self._source.place_files:
            catalogue = read_places(self._source, by_id=tessellation is None or self.rows["x"].isna().all())
        self._source.progress("Placing the rows in time", 0, None)
        if (
            "place" in self.rows
            and catalogue is not None
            and "id" in catalogue
            and catalogue["id"].notna().any()
        ):
            self._describe_from(catalogue)
        if doubted:
            self._check_positions()
        self._settle_times(doubted)
        if "stray" in self.rows:
            self._set_strays_aside(
                self.rows.pop("stray").to_numpy(), "fixes", "far off the rest of its user's track"
            )
        if doubted:
            files = self._ledger.files(self.rows["origin"].to_numpy())
            self._keep(~filters.copied_rows(self.rows, files), "an earlier file has the same row")
            merged_ids.check_people(self.rows, self._raw, self._source)
        if "place" in self.rows:
            self._settle_places(doubted, need_place=tessellation is None)
        if users := self._options.get("top_users"):
            self._keep(
                filters.of_most_active(self._users, users), f"not among the {users:,} most active users"
            )
            self._ledger.note(f"Only the {users:,} most active users were kept.")

        self._source.progress("Making visits", 0, None)
        visits = self._visits(tessellation)
        if minimum := self._options.get("min_visits"):
            visits = self._frequent(visits, minimum)
        place, codes = pd.factorize(visits["code"].to_numpy())
        places = self._venues(visits) if tessellation is None else tessellation.describe(codes)
        if tessellation is not None and catalogue is not None:
            places = places.join(count_pois(tessellation, codes, catalogue))
        visits["place"] = pd.Categorical.from_codes(place, places["id"].astype(object))
        backdrop = self._name_areas(places)
        self._note_what_is_missing(places)
        self._note_encoding()
        info = DatasetInfo(
            name,
            self._clock.timezone,
            kind=tessellation.kind if tessellation else "checkins",
            surface=tessellation.surface if tessellation else self._surface,
            nominal_dates=self._raw.nominal_dates,
            credit=credit,
            notes=tuple(self._ledger.notes),
        )
        return replace(Dataset.from_frames(info, visits, places, backdrop), cohort=self._raw.cohort)

    @property
    def _users(self) -> Ints:
        return self.rows["user"].cat.codes.to_numpy()

    def _tessellation(self) -> Tessellation | None:
        options, given = self._options, self._raw.tessellation
        if self._surface == "plane":
            needs_earth = ("polygons", "areas", "stays", *(("grid", "tz") if given else ()))
            if unfit := [it for it in needs_earth if options.get(it)]:
                where = "an anonymous grid, in its own time" if given else "a plane"
                raise MobilityError(f"This data is on {where}. Leave out {' and '.join(map(option, unfit))}.")
        if path := options.get("polygons"):
            from mobility.datasets.polygons import Polygons

            polygons = Polygons(path, options.get("polygon_name"))
            self._ledger.note(f"Places are polygons, named by {polygons.name_column or 'their order'}.")
            return polygons
        if options.get("grid") or options.get("stays") or not (given or "place" in self.rows):
            metres = options.get("grid") or DEFAULT_GRID_METRES
            self._ledger.note(f"Places are the {metres:g} m cells of a fixed grid.")
            return EarthGrid(metres) if self._surface == "earth" else PlaneGrid(metres / 1000)
        return given

    def _describe_from(self, catalogue: pd.DataFrame) -> None:
        """Fill what the rows lack from the file of places."""
        places = self.rows["place"].cat
        known = catalogue.dropna(subset="id").drop_duplicates("id").set_index("id").reindex(places.categories)
        for column in ("x", "y", "name", "category"):
            given = pd.Series(known[column].to_numpy()[places.codes], self.rows.index)
            own = self.rows.get(column)
            self.rows[column] = (
                given if own is None else own.astype(given.dtype).replace("", None).fillna(given)
            )
        if absent := int((~places.categories.isin(catalogue["id"]))[np.unique(places.codes)].sum()):
            self._ledger.note(f"Places that the file of places does not list: {absent:,}.")

    def _check_positions(self) -> None:
        """Units come before the zone, which rests on them. Strays are only marked, until times are in UTC."""
        if self._surface == "earth":
            self.rows["stray"] = tracks.stray_fixes(self.rows)
            if titles := self._ledger.unnamed_axes:
                tracks.check_degrees(self.rows[~self.rows["stray"]], titles)

    def _settle_times(self, doubted: bool) -> None:
        if not self._raw.nominal_dates:
            self._clock = local_times.find_clock(self.rows, self._source)
        if doubted:
            local_times.check_rhythm(self.rows, self._clock, self._source)
        self.rows = local_times.in_utc(self.rows, self._clock, self._source)
        stray = filters.stray_days(self.rows["time"].to_numpy() // DAY)
        self._set_strays_aside(stray, "dates", "dated a year or more away from all the other rows")

    def _set_strays_aside(self, stray: Bools, what: str, reason: str) -> None:
        if stray.any() and not self._options.get("keep_strays"):
            self._keep(~stray, reason)
            self._ledger.note(f"If the stray {what} are right, keep them with {option('keep_strays', True)}.")

    def _settle_places(self, doubted: bool, need_place: bool) -> None:
        rule = self._options.get("place_ids")
        named = (self.rows["place"] != "").to_numpy()
        if doubted and rule != "shared":
            named = named & ~merged_ids.placeholders(self.rows, self._surface)
        if need_place:
            self._keep(named, "no place")
        elif not named.all():
            self.rows["place"] = self.rows["place"].astype(str).where(named, "").astype("category")
        if rule in ("per-user", "per-position"):
            self.rows["place"] = merged_ids.split_places(self.rows, rule, self._surface)
        elif doubted and need_place and not rule:
            misplaced = merged_ids.check_places(self.rows, self._ledger, self._surface)
            self._keep(~misplaced, "far from where its place's other rows are")
        if self.rows["x"].isna().any():  # a row takes its place's position, if an earlier row gave one
            by_place, named = self.rows.groupby("place", observed=True), self.rows["place"] != ""
            nowhere = by_place["x"].transform("count") == 0
            self.rows.loc[named, ["x", "y"]] = by_place[["x", "y"]].ffill()[named]
            self._keep((self.rows["x"].notna() | (nowhere & need_place)).to_numpy(), NO_POSITION)

    def _name_areas(self, places: pd.DataFrame) -> tuple[dict[str, Any], ...]:
        """Give each place the name of the area that holds it, and return the areas' outlines."""
        if not (given := self._options.get("areas")):
            return ()
        from mobility.datasets.polygons import Polygons

        name = None if self._options.get("polygons") else self._options.get("polygon_name")
        polygons = Polygons(given, name, "areas")
        places["area"] = polygons.names_at(places["x"].to_numpy(), places["y"].to_numpy())
        if not (inside := int((places["area"] != "").sum())):
            raise MobilityError(f"No place lies in any of the areas. Check the file of {option('areas')}.")
        self._ledger.note(
            f"{inside:,} of {len(places):,} places lie in an area, named by "
            f"{polygons.name_column or 'its order'}."
        )
        return polygons.backdrop()

    def _visits(self, tessellation: Tessellation | None) -> pd.DataFrame:
        """The columns user, time, code (of the place), row (a label in `rows`) and, for fixes, known."""
        fixes, options = self.rows, self._options
        if tessellation is None:
            self.rows["code"] = fixes["place"].cat.codes
        else:
            self.rows["code"] = tessellation.locate(fixes["x"].to_numpy(), fixes["y"].to_numpy())
            outside = (fixes["code"] == OUTSIDE).to_numpy()
            self.outside = fixes.loc[outside, ["x", "y"]].to_numpy()[:: outside.sum() // _SHOWN_OUTSIDE + 1]
            self._keep(~outside, OUTSIDE_POLYGONS)
            if options.get("stays"):
                return self._stays(fixes, tessellation)
        rows = self.rows
        if not options.get("slot") and ("place" in rows or self._raw.are_visits):
            return rows[["user", "time", "code"]].assign(row=rows.index)
        minutes = options.get("slot") or DEFAULT_SLOT_MINUTES
        slots = slot_visits(
            self._users, rows["time"].to_numpy(), rows["code"].to_numpy(), minutes, self._clock
        )
        self._ledger.note(
            f"A visit is a {minutes}-minute slot that has data, at the place with most of its rows."
        )
        return _at_rows(slots, rows[["user", "code"]])

    def _stays(self, fixes: pd.DataFrame, tessellation: Tessellation) -> pd.DataFrame:
        """Fixes outside the polygons count here too: they show that the person left."""
        options, default = self._options, StayRule()
        rule = StayRule(
            options.get("stay_radius") or default.metres,
            options.get("stay_minutes") or default.minutes,
            options.get("stay_gap") or default.gap_minutes,
        )
        time, x, y = (fixes[column].to_numpy() for column in ("time", "x", "y"))
        stays = find_stays(fixes["user"].cat.codes.to_numpy(), time, x, y, rule)
        stays["code"] = tessellation.locate(stays["x"].to_numpy(), stays["y"].to_numpy())
        if outside := int((stays["code"] == OUTSIDE).sum()):
            self._ledger.note(f"Stays outside every polygon, which make no visit: {outside:,}.")
        stays = stays[stays["code"] != OUTSIDE]
        meaning = f"{rule.minutes:g} minutes within {rule.metres:g} m"
        meaning += f", with no gap over {rule.gap_minutes:g} minutes"
        if stays.empty:
            raise MobilityError(
                f"Nobody stays for {meaning}. Change {option('stay_minutes')}, {option('stay_radius')} or "
                f"{option('stay_gap')}, or leave out {option('stays')} to use time slots."
            )
        self._ledger.may_lose(self.rows["user"].unique(), f"no stay of {meaning}")
        self._ledger.note(f"A visit is a stay: {meaning}. Fixes on the move make no visit.")
        return _at_rows(stays, fixes[["user"]])

    def _frequent(self, visits: pd.DataFrame, minimum: int) -> pd.DataFrame:
        kept = filters.frequent_visits(
            visits["user"].cat.codes.to_numpy(), pd.factorize(visits["code"])[0], minimum
        )
        reason = f"its place or user has fewer than {minimum:,} visits"
        if not kept.any():
            raise MobilityError(
                f"No place and user have {minimum:,} visits each. Lower {option('min_visits')}."
            )
        self._ledger.may_lose(visits["user"].unique(), reason)
        self._keep(~self.rows.index.isin(visits["row"][~kept]), reason)
        self._ledger.note(f"Filtered to places with {minimum:,} visits or more, then to users with as many.")
        return visits[kept].copy()

    def _venues(self, visits: pd.DataFrame) -> pd.DataFrame:
        """Each place as its first visit describes it, in order of first visit."""
        rows = self.rows
        first = rows.loc[visits.drop_duplicates("code")["row"]]
        at_first = first.set_index("code")[["x", "y"]].reindex(rows["code"]).to_numpy().T
        km = distance_km(self._surface, at_first[0], at_first[1], rows["x"].to_numpy(), rows["y"].to_numpy())
        if moved := rows["code"][km > 1].nunique():
            self._ledger.note(
                f"Places written at positions over 1 km apart: {moved:,}. Each keeps its first."
            )
        return first.rename(columns={"place": "id"}).astype({"id": object})

    def _note_what_is_missing(self, places: pd.DataFrame) -> None:
        if "category" not in places or not places["category"].dropna().astype(bool).any():
            self._ledger.note(
                "There are no categories, so tools that use them will say that they lack evidence."
            )
            if "category" in self.rows and "shape" in places:
                self._ledger.note(
                    f"An area takes its categories from {option('places')}, and not from the rows in it."
                )
        if nowhere := int(places["x"].isna().sum()):
            which = (
                "No place has" if nowhere == len(places) else f"{nowhere:,} of {len(places):,} places lack"
            )
            self._ledger.note(f"{which} coordinates. Their distances are unknown, and maps leave them out.")
        times = self.rows["time"].to_numpy()[:1000]
        if len(times) > 1 and not (self._clock.wall_seconds(times) % DAY).any():
            self._ledger.note("The times have no hour, so every visit is at midnight.")

    def _note_encoding(self) -> None:
        """A little text in another legacy encoding cannot be told from Windows-1252."""
        files = (*self._source.files, *self._source.place_files)
        if names := [file.path.name for file in files if "cp1252" in file.assumed]:
            self._ledger.note(
                f"The text in {first_few(names)} was taken to be Windows-1252. If names look garbled, "
                f"import it again with {option('encoding')}, such as utf-8, cp1250, cp1251 or shift_jis."
            )

    def _keep(self, kept: Bools, reason: str) -> None:
        if not kept.all():
            self._ledger.set_aside(reason, ~kept, self.rows["origin"].to_numpy(), self._text_of)
            self._ledger.may_lose(self.rows["user"][~kept].unique(), reason)
            self.rows = self.rows[kept].copy()
            self._require_rows()

    def _text_of(self, positions: Ints) -> Iterator[str]:
        rows = self.rows.iloc[positions]
        times = np.datetime_as_string(rows["time"].to_numpy().astype("datetime64[s]"), timezone="UTC")
        cells = rows.assign(time=times).filter(["user", "time", "place", "y", "x"])
        return (", ".join(map(str, row)) for row in cells.itertuples(index=False))

    def _require_rows(self) -> None:
        if len(self.rows):
            return
        if not self._ledger.counts:
            raise MobilityError(
                f"{self._source.files[0].name} has no rows of data. Check that it is the right file."
            )
        reason, count = self._ledger.counts.most_common(1)[0]
        examples = self._ledger.listing().query("reason == @reason").head(1).itertuples()
        example = "".join(f", as in {it.file}, line {it.line}: {it.row[:150]!r}" for it in examples)
        remedy = (
            "that the polygons cover the data"
            if reason == OUTSIDE_POLYGONS
            else f"the file, and {option('columns')}"
        )
        raise MobilityError(
            f"No row could be used. The commonest reason ({count:,}) is: {reason}{example}. Check {remedy}."
        )


def _at_rows(visits: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Join visits to the rows whose positions they hold in `row`, which becomes those rows' label."""
    chosen = rows.iloc[visits["row"].to_numpy()]
    return chosen.assign(
        row=chosen.index, **{name: visits[name].to_numpy() for name in visits if name != "row"}
    )
