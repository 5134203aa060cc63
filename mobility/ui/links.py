"""A method and its options, as Explore's address holds them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.methods.config import MethodConfig, is_secret

PARAMETER = "set."  # before the name of a method's own parameter, in the address


def method_parameters(
    method: str, without: Iterable[str], settings: Settings, parameters: Mapping[str, Any]
) -> dict[str, object]:
    """`parameters` are as they are stored."""
    usual = asdict(DEFAULT_SETTINGS)
    changed = {name: None if value == usual[name] else value for name, value in asdict(settings).items()}
    own = {
        PARAMETER + name: value if isinstance(value, str) else json.dumps(value)
        for name, value in parameters.items()
        if not is_secret(name)
    }
    return {"method": method, "without": sorted(without) or None, **changed, **own}


def config_parameters(config: MethodConfig) -> dict[str, object]:
    return method_parameters(config.name, config.without, config.settings, config.written_parameters())
