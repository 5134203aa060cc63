"""Options that are declared once, as the fields of a frozen dataclass.

A field is written `name: Annotated[type, Field(title=..., description=..., ge=...)] = default`. Flags, the
keys of an experiment file, widgets and the reference are all made from those fields.
"""

import re
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.fields import FieldInfo

from mobility.core.errors import MobilityError
from mobility.core.spelling import option

T = TypeVar("T")
_PLAINER = {r"greater than or equal to (\S+)": r"\1 or more", r"less than or equal to (\S+)": r"\1 at most"}


def options_of(kind: type) -> dict[str, FieldInfo]:
    """Each option's type, default, label, help and range, by its name."""
    return dict(_validator(kind).model_fields)


def options_for(given: Mapping[str, Any], kind: Any) -> dict[str, Any]:
    """Those of the `given` options that belong to one kind."""
    return {each.name: given[each.name] for each in fields(kind) if each.name in given}


def checked(kind: type[T], given: Mapping[str, Any]) -> T:
    """Check and build the options of one kind. A wrong value raises `MobilityError`."""
    require_known(given, kind)
    validator = _validator(cast(Any, kind))
    try:
        return kind(**dict(validator(**given)))
    except ValidationError as error:
        first = error.errors()[0]
        wanted = first["msg"].removeprefix("Input ")
        for long, short in _PLAINER.items():
            wanted = re.sub(long, short, wanted)
        name = option(str(first["loc"][0])).rstrip("=")
        raise MobilityError(f"{name} {wanted}, not {first['input']!r:.60}.") from None


def require_known(given: Mapping[str, Any], *kinds: Any) -> None:
    """Raise `TypeError` for an option that none of these kinds has."""
    known = [each.name for kind in kinds for each in fields(kind)]
    if unknown := sorted(given.keys() - known):
        raise TypeError(
            f"There is no option {unknown[0]!r}. Choose from: {', '.join(known)}. "
            "A method's own go in parameters={...}."
        )


@cache
def _validator(kind: Any) -> type[BaseModel]:
    declared: dict[str, Any] = {each.name: (each.type, each.default) for each in fields(kind)}
    return create_model(kind.__name__, __config__=ConfigDict(arbitrary_types_allowed=True), **declared)
