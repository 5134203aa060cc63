"""From a reader's rows to a dataset: the zone, the places, slots or stays, and the filters."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Ints
from mobility.core.clock import DAY, Clock
from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.core.wording import counted, first_few
from mobility.datasets import checks, filters
from mobility.datasets.gps import StayRule, find_stays, slot_visits
from mobility.datasets.model import NO_SPLIT, SPLITS, Dataset, DatasetInfo, place_label, user_time_key
from mobility.datasets.options import DEFAULT_GRID_METRES, DEFAULT_SLOT_MINUTES
from mobility.datasets.parsing.columns import SPLIT_WORDS, words
from mobility.datasets.parsing.files import shared_start
from mobility.datasets.parsing.rows import NO_POSITION
from mobility.datasets.parsing.table import file_numbers
from mobility.datasets.questions import ANY_HEADER, Question, Reading, ReadRow, Resolution, naming
from mobility.datasets.readers.base import ImportInput, RawRows
from mobility.datasets.readers.tables import read_places
from mobility.datasets.tessellation import OUTSIDE, EarthGrid, PlaneGrid, Tessellation, count_pois
from mobility.datasets.zones import check_rhythm, find_clock, in_utc

OUTSIDE_POLYGONS = "outside every polygon"
_SHOWN_OUTSIDE = 2000


class Builder:
    """Turns a reader's rows into a dataset, step by step. A row leaves `rows` only by way of the ledger.

    A publisher's ids and clocks are known, and the papers' figures rest on every one of their rows, so the
    checks that doubt people, places and rhythm are made only on a user's own data.
    """

    def __init__(self, raw: RawRows, source: ImportInput, credit: str) -> None:
        self.rows, self._raw, self._source = raw.rows, raw, source
        self._options, self._ledger = source.options, source.ledger
        self._credit, self._own_data = credit, not credit
        self._clock = Clock("UTC")
        self._surface = raw.tessellation.surface if raw.tessellation else source.options.surface
        self._place_ids: dict[int, str] = {}  # by their codes in `rows`

    def build(self, name: str) -> Dataset:
        self._check_files()
        tessellation, catalogue = self._tessellation(), self._raw.pois
        if catalogue is None and self._source.place_files:
            catalogue = read_places(self._source, by_id=tessellation is None or self.rows["x"].isna().all())
        if "place" in self.rows and catalogue is not None and catalogue.filter(["id"]).notna().any(axis=None):
            self._describe_from(catalogue)
        self._source.progress("Placing the rows in time", 0, None)
        self._settle_times()
        self._settle_repeats()
        if self._own_data:
            checks.check_people(self.rows, self._raw, self._ledger)
        if "place" in self.rows:
            self._settle_places(need_place=tessellation is None)
        if users := self._options.top_users:
            theirs = filters.of_most_active(self._users, users)
            self._keep(theirs, f"not among the {users:,} most active users")
            self._ledger.note(f"Only the {users:,} most active users were kept.")

        self._source.progress("Making visits", 0, None)
        groups = self.rows.filter(["split", "session"])
        visits = self._visits(tessellation).join(groups, on="row")
        if minimum := self._options.min_visits:
            visits = self._frequent(visits, minimum)
        place, codes = pd.factorize(visits["code"].to_numpy())
        places = self._venues(visits) if tessellation is None else tessellation.describe(codes)
        if tessellation is not None and catalogue is not None:
            places = places.join(count_pois(tessellation, codes, catalogue))
        self._place_ids = dict(zip(codes.tolist(), places["id"].tolist(), strict=True))
        visits["place"] = pd.Categorical.from_codes(place, places["id"].astype(object))
        backdrop = self._name_areas(places)
        self._note_what_is_missing(places)
        self._settle_split(visits)
        info = DatasetInfo(
            name,
            self._clock.timezone,
            kind=tessellation.kind if tessellation else "checkins",
            surface=tessellation.surface if tessellation else self._surface,
            nominal_dates=self._raw.nominal_dates,
            credit=self._credit,
            notes=tuple(note.text for note in self._ledger.notes),
        )
        return replace(Dataset.from_frames(info, visits, places, backdrop), cohort=self._raw.cohort)

    def readings(self, dataset: Dataset, set_aside: pd.DataFrame) -> tuple[Reading, ...]:
        """The first rows of the tables, each with the user, local time and place that it became."""
        readings = []
        for reading, origins in self._ledger.shown:
            reasons = set_aside["reason"][set_aside.index.isin(origins)]
            became = {origin: ("", "", f"Set aside: {reason}") for origin, reason in reasons.items()}
            # Where one line holds several rows, the first of them is shown.
            for row in self.rows[self.rows["origin"].isin(origins)].sort_index()[::-1].to_dict("records"):
                time = dataset.info.clock.label(row["time"])
                became[row["origin"]] = row["user"], time, self._label(dataset, row["code"])
            rows = [
                ReadRow(*row[:2], *became.get(at, ("", "", "Set aside")))
                for row, at in zip(reading.rows, origins, strict=True)
            ]
            readings.append(replace(reading, rows=rows))
        return tuple(readings)

    def _label(self, dataset: Dataset, code: int) -> str:
        if (place_id := self._place_ids.get(code)) is None:
            return "(passing through)"
        number = dataset.place_numbers[place_id]
        place = dataset.places.iloc[number]
        return place_label(dataset.info.kind, number, place_id, place["name"], place["category"])

    def _check_files(self) -> None:
        """Check that enough rows were read and that they are one dataset, and tidy their ids."""
        self._require_rows()
        if not self._options.skip_unreadable:
            checks.check_readable(len(self.rows), self._ledger)
        if not self._options.combine:
            checks.check_one_dataset(self.rows, self._source)
        if "place" in self.rows and (self.rows["place"] == "").all():  # GPS fixes, in a layout made for more
            del self.rows["place"]
            self._keep(self.rows["x"].notna().to_numpy(), NO_POSITION)
        for role in self.rows.filter(["user", "place", "category"]) if self._own_data else ():
            self.rows[role] = checks.with_one_spelling(self.rows[role], self._ledger)
        if self._options.columns.get("split") == "none":
            self._ledger.applied.add("columns")
        else:
            self._split_by_file()

    def _split_by_file(self) -> None:
        """Give each row the part that its file's name says, if the names say both train and test."""
        names = [words(name) for name in self._ledger.files]
        # A word that every name starts with, such as that of a folder called test, says nothing.
        shared = len(shared_start(names))
        parts = np.full(len(names), NO_SPLIT)
        for number, name in enumerate(names):
            for word in name[shared:]:
                parts[number] = SPLIT_WORDS.get(word, parts[number])
        if not {SPLITS.index("train"), SPLITS.index("test")} <= set(parts):
            parts[:] = NO_SPLIT
        by_file = pd.Series(parts[file_numbers(self.rows["origin"].to_numpy())], self.rows.index)
        if "split" in self.rows or (parts != NO_SPLIT).any():
            self.rows["split"] = self.rows.get("split", by_file).fillna(by_file)

    @property
    def _users(self) -> Ints:
        return self.rows["user"].cat.codes.to_numpy()

    def _tessellation(self) -> Tessellation | None:
        """What makes places of points, or None if the rows name their own."""
        options, given = self._options, self._raw.tessellation
        if self._surface == "plane":
            needs_earth = ["polygons", "areas", "stays"]
            if given:
                needs_earth += ["grid", "tz"]
            if unfit := [it for it in needs_earth if it in options.given]:
                where = "an anonymous grid, in its own time" if given else "a plane"
                raise MobilityError(f"This data is on {where}. Leave out {' and '.join(map(option, unfit))}.")
        if path := options.polygons:
            from mobility.datasets.polygons import Polygons

            polygons = Polygons(path, options.polygon_name)
            self._ledger.note(f"Places are polygons, named by {polygons.name_column or 'their order'}.")
            return polygons
        if options.grid or options.stays or not (given or "place" in self.rows):
            metres = options.grid or DEFAULT_GRID_METRES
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
            if own is not None:
                given = own.astype(given.dtype).replace("", None).fillna(given)
            self.rows[column] = given
        if absent := int((~places.categories.isin(catalogue["id"]))[np.unique(places.codes)].sum()):
            self._ledger.note(f"Places that the file of places does not list: {absent:,}.")

    def _settle_times(self) -> None:
        """Find the zone, put the rows in order of time, and set aside stray dates and fixes."""
        ledger = self._ledger
        if self._own_data and self._surface == "earth":  # the zone rests on the coordinates' being degrees
            self.rows["stray"] = checks.stray_fixes(self.rows)
            if ledger.unnamed_axes:
                checks.check_degrees(self.rows[~self.rows["stray"]], ledger.unnamed_axes)
        if not self._raw.nominal_dates:
            self._clock = find_clock(self.rows, ledger)
        if self._own_data:
            check_rhythm(self.rows, self._clock, self._options)
        self.rows = in_utc(self.rows, self._clock, ledger)
        stray = filters.stray_days(self.rows["time"].to_numpy() // DAY)
        self._set_strays_aside(stray, "dates", "dated a year or more away from all the other rows")
        if "stray" in self.rows:
            stray = self.rows.pop("stray").to_numpy()
            self._set_strays_aside(stray, "fixes", "far off the rest of its user's track")

    def _set_strays_aside(self, stray: Bools, what: str, reason: str) -> None:
        if stray.any() and not self._options.keep_strays:
            self._keep(~stray, reason)
            self._ledger.note(
                f"Stray {what} were set aside.", Resolution("they are right", {"keep_strays": True})
            )

    def _settle_repeats(self) -> None:
        """Count the rows that repeat another, and drop those that overlapping exports share."""
        first = _first_alike(self.rows)
        repeats, file = first != np.arange(len(first)), file_numbers(self.rows["origin"].to_numpy())
        # Real check-ins repeat now and then, and a split into files may part the two.
        copied = file != file[first]
        copied &= (np.bincount(file, copied) > np.bincount(file) / 20)[file] & self._own_data
        self._keep(~copied, "an earlier file has the same row")
        repeats = repeats[~copied]
        if self._options.drop_repeats:
            self._keep(~repeats, "it repeats another row's user, time and place")
        elif repeats.any():
            self._ledger.repeats = count = int(repeats.sum())
            verb = "repeats" if count == 1 else "repeat"
            self._ledger.note(
                f"{counted(count, 'row')} {verb} another's user, time and place. Repeats were kept.",
                Resolution("they are copies", {"drop_repeats": True}),
            )

    def _settle_places(self, need_place: bool) -> None:
        """Set aside the rows with no place or a misplaced one, and fill in missing positions."""
        rule = self._options.place_ids
        self._ledger.applied.add("place_ids")
        named = (self.rows["place"] != "").to_numpy()
        if self._own_data and rule != "shared":
            named = named & ~checks.placeholders(self.rows, self._surface)
        if need_place:
            self._keep(named, "no place")
        elif not named.all():
            self.rows["place"] = self.rows["place"].astype(str).where(named, "").astype("category")
        if rule in ("per-user", "per-position"):
            self.rows["place"] = checks.split_places(self.rows, rule, self._surface)
        elif self._own_data and need_place and not rule:
            misplaced = checks.check_places(self.rows, self._ledger, self._surface)
            self._keep(~misplaced, "far from where its place's other rows are")
        if self.rows["x"].isna().any():  # a row takes its place's position, if an earlier row gave one
            by_place, named = self.rows.groupby("place", observed=True), self.rows["place"] != ""
            nowhere = by_place["x"].transform("count") == 0
            self.rows.loc[named, ["x", "y"]] = by_place[["x", "y"]].ffill()[named]
            self._keep((self.rows["x"].notna() | (nowhere & need_place)).to_numpy(), NO_POSITION)

    def _name_areas(self, places: pd.DataFrame) -> tuple[dict[str, Any], ...]:
        """Give each place the name of the area that holds it, and return the areas' outlines."""
        if not (given := self._options.areas):
            return ()
        from mobility.datasets.polygons import Polygons

        name = None if self._options.polygons else self._options.polygon_name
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
            points = fixes.loc[outside, ["x", "y"]].to_numpy()
            self._ledger.outside = points[:: len(points) // _SHOWN_OUTSIDE + 1].round(5).tolist()
            self._keep(~outside, OUTSIDE_POLYGONS)
            if options.stays:
                return self._stays(fixes, tessellation)
        rows = self.rows
        if not options.slot and ("place" in rows or self._raw.are_visits):
            return rows[["user", "time", "code"]].assign(row=rows.index)
        minutes = options.slot or DEFAULT_SLOT_MINUTES
        time, code = rows["time"].to_numpy(), rows["code"].to_numpy()
        slots = slot_visits(self._users, time, code, minutes, self._clock)
        self._ledger.note(
            f"A visit is a {minutes}-minute slot that has data, at the place with most of its rows."
        )
        return _at_rows(slots, rows[["user", "code"]])

    def _stays(self, fixes: pd.DataFrame, tessellation: Tessellation) -> pd.DataFrame:
        """A visit for each stay. Fixes outside the polygons count too: they show that the person left."""
        rule = StayRule(
            metres=self._options.stay_radius or StayRule.metres,
            minutes=self._options.stay_minutes or StayRule.minutes,
            gap_minutes=self._options.stay_gap or StayRule.gap_minutes,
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
        """The visits that pass the literature's filter."""
        user, place = visits["user"].cat.codes.to_numpy(), pd.factorize(visits["code"])[0]
        kept = filters.frequent_visits(user, place, minimum)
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
        first = self.rows.loc[visits.drop_duplicates("code")["row"]]
        return first.rename(columns={"place": "id"}).astype({"id": object})

    def _note_what_is_missing(self, places: pd.DataFrame) -> None:
        ledger = self._ledger
        if "category" not in places or not places["category"].dropna().astype(bool).any():
            named = option("columns", {"category": "HEADER"})
            ledger.note(f"There are no categories, which some tools use. If a column has them, give {named}.")
            if "category" in self.rows and "shape" in places:
                have_them = Resolution("you have points of interest", {"places": None})
                ledger.note("An area does not take its categories from the rows in it.", have_them)
        if nowhere := int(places["x"].isna().sum()):
            total = len(places)
            which = "No place has" if nowhere == total else f"{nowhere:,} of {total:,} places lack"
            ledger.note(f"{which} coordinates. Their distances are unknown, and maps leave them out.")
        # A little text in another legacy encoding cannot be told from Windows-1252.
        files = (*self._source.files, *self._source.place_files)
        if names := [file.path.name for file in files if file.assumed_windows_1252]:
            garbled = Resolution("names look garbled", {"encoding": None})
            ledger.note(f"The text in {first_few(names)} was taken to be Windows-1252.", garbled)

    def _settle_split(self, visits: pd.DataFrame) -> None:
        """Say how large each part of the data's own split is. One with nothing to test on is dropped."""
        if "split" in visits and not (visits["split"] == SPLITS.index("test")).any():
            del visits["split"]
            self._ledger.note("The data's own split has no test rows, and was not kept.")
        elif "split" in visits:
            counts = np.bincount(visits["split"].astype(int), minlength=NO_SPLIT + 1)
            parts = zip(counts, (*SPLITS, "in no part"), strict=True)
            sizes = ", ".join(f"{count:,} {part}" for count, part in parts if count)
            no_split = naming("that split is not wanted", split="none")
            self._ledger.note(f"The data brings its own split: {sizes}.", no_split)

    def _keep(self, kept: Bools, reason: str) -> None:
        """Keep some rows, and set the others aside for a reason."""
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
        example = self._ledger.example(reason)
        doubt = f"No row could be used. The commonest reason ({count:,}) is: {reason}{example}."
        if reason == OUTSIDE_POLYGONS:
            raise MobilityError(f"{doubt} Check that the polygons cover the data.")
        raise Question(doubt, [naming("a column has the wrong role, such as the time", time=ANY_HEADER)])


def _first_alike(rows: pd.DataFrame) -> Ints:
    """For each row, the position of the first with its user, time and place."""
    first = np.arange(len(rows))
    # Few rows share a user and a time, and only those need their places compared.
    keys = pd.Index(user_time_key(rows["user"].cat.codes.to_numpy(), rows["time"].to_numpy()))
    tied = np.flatnonzero(keys.duplicated(keep=False))
    where = ["place"] if "place" in rows else ["x", "y"]
    hashes = pd.util.hash_pandas_object(rows[["user", "time", *where]].iloc[tied].round(5), index=False)
    first[tied] = pd.Series(tied).groupby(hashes.to_numpy()).transform("first")
    return first


def _at_rows(visits: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Join visits to the rows whose positions they hold in `row`, which becomes those rows' label."""
    chosen = rows.iloc[visits["row"].to_numpy()]
    columns = {name: visits[name].to_numpy() for name in visits if name != "row"}
    return chosen.assign(row=chosen.index, **columns)
