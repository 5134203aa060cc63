"""Fitted networks, kept in the workspace as plain arrays."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

import numpy as np

from mobility.core import workspace
from mobility.core.progress import Progress
from mobility.methods.scorer.network import Inputs, Network, Weights

# Raise this with any change to the features or the fitting. Each version keeps its own files.
VERSION = 1


def cached(key: str, fit: Callable[[], Network], progress: Progress) -> Network:
    """The network stored under `key`, fitted now if need be. Of several who ask at once, one fits."""
    path = workspace.folder("scorers") / f"v{VERSION}-{key}.npz"
    if network := _read(path):
        return network
    waiting = "Waiting for the scorer, which is being fitted elsewhere"
    with workspace.locked(path.with_suffix(".lock"), lambda: progress(waiting, 0, None)):
        return _read(path) or _write(path, fit())


def _read(path: Path) -> Network | None:
    """None if the file is missing or damaged. The archive's checksums cover every array."""
    try:
        with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as stored:
            inputs, weights = ([stored[field.name] for field in fields(part)] for part in (Inputs, Weights))
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
        return None
    return Network(Inputs(*inputs), Weights(*weights))


def _write(path: Path, network: Network) -> Network:
    content = io.BytesIO()
    np.savez(content, **vars(network.inputs), **vars(network.weights))
    workspace.write_whole(path, content.getvalue())
    return network
