"""What Explore shows is what its URL says, so every view is a link."""

from dataclasses import dataclass, fields
from typing import Any

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.explain.finder import Finder, Target
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.methods.config import MethodConfig
from mobility.methods.registry import built_in

DEFAULT_METHOD = "tool4poi"


@dataclass(frozen=True)
class Address:
    finder: Finder
    target: Target
    method: str
    without: frozenset[str]
    settings: Settings
    run: str | None  # a stored run whose own decision is shown


def go(**changes: object) -> None:
    """Move to another case or method, at its last step. None removes a parameter."""
    st.session_state.update(playing=False, picked=None, variant=0)
    write({"step": None, "job": None, **changes})


def go_to(finder: Finder, target: Target) -> None:
    go(**_case_parameters(finder, target))


def write(changes: dict[str, object]) -> None:
    now = st.query_params.to_dict()
    wanted = {name: str(value) for name, value in {**now, **changes}.items() if value not in (None, "")}
    if wanted != now:
        st.query_params.from_dict(wanted)
    st.session_state.explore_address = wanted


def restore() -> None:
    """Coming back from another page, pick up where this tab left off."""
    left = st.session_state.get("explore_address")
    if (
        left
        and not set(st.query_params) - {"tiles"}
        and left.get("dataset") == st.session_state.get("last_dataset")
    ):
        write({**left, "tiles": st.query_params.get("tiles")})


def read(finder: Finder) -> Address:
    """A link that names something which isn't there raises `MobilityError`."""
    given = st.query_params
    user, time = given.get("user"), given.get("time")
    if user is None:
        target = finder.opening
    else:
        target = finder.target(user, time, given.get("place")) if time else finder.latest(user)
    method = given.get("method", DEFAULT_METHOD)
    without = frozenset(part for part in given.get("without", "").split(",") if part)
    if "run" not in given:
        MethodConfig(built_in(method), without).check_parts()
    # A link from another page changes the case without `go`, and must not inherit a picked place.
    if st.session_state.get("explored") != (case := (finder.dataset.fingerprint, target.query)):
        st.session_state.update(explored=case, picked=None, playing=False, variant=0)
    write({"method": method, **_case_parameters(finder, target)})
    return Address(finder, target, method, without, _settings(), given.get("run"))


def _settings() -> Settings:
    chosen: dict[str, Any] = {}
    for name in (field.name for field in fields(Settings) if field.name in st.query_params):
        try:
            chosen[name] = type(getattr(DEFAULT_SETTINGS, name))(st.query_params[name])
        except ValueError:
            raise MobilityError(
                f"The link's {name}, {st.query_params[name]!r}, is not a valid number."
            ) from None
    return Settings(**chosen)


def _case_parameters(finder: Finder, target: Target) -> dict[str, object]:
    query = target.query
    ambiguous = target.truth is not None and len(set(finder.truths(query))) > 1
    place = finder.dataset.place_ids[target.truth] if ambiguous else None
    return {"user": query.user, "time": finder.clock.iso(query.time), "place": place}
