"""An experiment's record, which names its runs, and where the workspace keeps it."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import TypeAdapter

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.evaluation.runs.record import AuditResult

FORMAT = 1


@dataclass(frozen=True)
class Row:
    """A row of the tables: a method, or one of its ablations or swept values."""

    label: str
    whole: str  # the label of the method of which this is an ablation or a swept value
    kind: Literal["method", "ablation", "sweep"] = "method"
    varied: str = ""  # the part or the setting
    value: str = ""
    group: str = ""  # the heading that it stands under

    @property
    def short_label(self) -> str:
        """Its label in a table, where it stands under its whole method."""
        if self.kind == "method":
            return self.label
        return f"without {self.varied}" if self.kind == "ablation" else f"{self.varied} {self.value}"


@dataclass(frozen=True)
class CellRecord:
    """What became of one row on one dataset."""

    dataset: str
    row: Row
    runs: tuple[str, ...] = ()  # one for each repeat
    audit: AuditResult = "not audited"
    error: str = ""


@dataclass(frozen=True)
class DatasetRecord:
    name: str
    fingerprint: str
    synthetic: bool
    credit: str


@dataclass(frozen=True)
class ExperimentRecord:
    """What was run, and which runs it gave. It is stored, so a field may be added only with a default."""

    version: int
    title: str
    metrics: tuple[str, ...]
    datasets: dict[str, DatasetRecord]  # by label
    cells: tuple[CellRecord, ...]
    experiment: dict[str, Any]  # as the file gave it, less any credential
    runs: dict[str, dict[str, Any]]  # by id: what decided its answers
    versions: dict[str, str]

    @property
    def id(self) -> str:
        """A hash of the title and the keys, so running a file again replaces its record."""
        return hashlib.sha256(repr((self.title, self.experiment)).encode()).hexdigest()[:12]

    def to_json(self) -> bytes:
        return TypeAdapter(ExperimentRecord).dump_json(self, indent=1) + b"\n"

    def store(self) -> None:
        workspace.write_whole(workspace.folder("experiments") / f"{self.id}.json", self.to_json())


def stored_experiments() -> tuple[dict[str, ExperimentRecord], list[str]]:
    """The workspace's records by id, newest first, and what is wrong with each that cannot be read."""
    found, problems = {}, []
    paths = (workspace.home() / "experiments").glob("?" * 12 + ".json")
    for path in sorted(paths, key=lambda path: -path.stat().st_mtime):
        try:
            content = path.read_bytes()
            version = TypeAdapter(dict[str, Any]).validate_json(content)["version"]
            workspace.require_version(f"The experiment {path.stem}", version, FORMAT)
            found[path.stem] = TypeAdapter(ExperimentRecord).validate_json(content)
        except MobilityError as error:
            problems.append(str(error))
        except (OSError, ValueError, KeyError, TypeError):
            problems.append(
                f"The experiment {path.stem} is damaged. Run its file again, which reuses its runs."
            )
    return found, problems
