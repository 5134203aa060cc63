"""The one trainer: batches, early stopping on a validation slice, seeds, progress and resuming."""

from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress
from mobility.history import History
from mobility.history.case import RANKING_LENGTH
from mobility.methods import fit_format
from mobility.methods.baselines.trained import runtime
from mobility.methods.baselines.trained.method import Fitted, Trained
from mobility.methods.baselines.trained.windows import City, Sequences, Spans, Windows
from mobility.methods.identity import fingerprint

VALIDATION_SHARE = 0.1  # the latest training visits
VALIDATION_WINDOWS = 512
FEWEST_STEPS = 8  # in an epoch: a small history gets smaller batches
UNKNOWN_SHARE = 0.02  # of users and places are hidden in training, so that the unknown ones get vectors


@dataclass
class Checkpoint:
    """All that the next epoch depends on."""

    validation: list[float] = field(default_factory=list)
    final_epochs: int = 0
    best: dict[str, Any] = field(default_factory=dict)
    latest: dict[str, Any] = field(default_factory=dict)


class Trainer:
    def __init__(self, method: Trained, training: History, progress: Progress) -> None:
        self.method, self.training, self.progress = method, training, progress
        self.name, self.device = type(method).__name__, runtime.training_device()
        self.city = City.of(training)
        self.sequences = Sequences(training, self.city)
        self.path = workspace.folder("fits") / f"{fingerprint(method)}-{training.fingerprint()}.unfinished"
        with self._isolated(self._rng(0)):
            self.network = method.network(self.city).to(self.device)
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), method.rate, (0.9, 0.98), weight_decay=method.decay, fused=True
        )

    def fit(self) -> Fitted:
        rows, done = len(self.training), self._resumed()
        self._stop_early(done, rows - int(VALIDATION_SHARE * rows))
        self._finish(done, rows)
        self.path.unlink(missing_ok=True)
        weights = runtime.as_arrays(self.network.state_dict())
        return Fitted(self.city, weights, rows, tuple(done.validation))

    def _stop_early(self, done: Checkpoint, rows: int) -> None:
        """Learn from the first `rows` visits for as long as that helps with the later ones."""
        method, scores = self.method, done.validation
        held_out = self.sequences.after(rows, method.window)
        held_out = held_out.take(self._rng(0).permutation(len(held_out.start))[:VALIDATION_WINDOWS])
        self._begin(done.latest, rows)
        while len(scores) < method.epochs and len(scores) - np.argmax([-1, *scores]) < method.patience:
            epoch = len(scores) + 1
            label = f"Fitting {self.name}: epoch {epoch} of at most {method.epochs}"
            self._epoch(epoch, rows, (method.rate * (epoch > 1), method.rate), label)
            scores.append(self._mrr(held_out))
            done.latest = self._state()
            if np.argmax(scores) == epoch - 1:
                done.best = done.latest
            self._save(done)

    def _finish(self, done: Checkpoint, rows: int) -> None:
        """The latest visits say most about the next ones, so the validation slice is learnt from too."""
        method, total = self.method, self.method.final_epochs
        self._begin(done.latest if done.final_epochs else done.best, rows)
        for epoch in range(done.final_epochs, total):
            rates = method.rate * (1 - epoch / total), method.rate * (1 - (epoch + 1) / total)
            label = f"Fitting {self.name}: final epoch {epoch + 1} of {total}"
            self._epoch(method.epochs + 1 + epoch, rows, rates, label)
            done.final_epochs, done.latest = epoch + 1, self._state()
            self._save(done)

    def _epoch(self, number: int, rows: int, rates: tuple[float, float], label: str) -> None:
        rng = self._rng(number)
        spans = self.sequences.covering(rows, self.method.window, rng)
        size = min(self.method.batch, len(spans.start) // FEWEST_STEPS + 1)
        batches = _batches(rng.permutation(len(spans.start)), size)
        self.network.train()
        for step, batch in enumerate(batches):
            self.progress(label, step, len(batches))
            windows = self._partly_unknown(self.sequences.windows(spans.take(batch)), rng)
            self.optimizer.param_groups[0]["lr"] = float(np.interp(step + 0.5, (0, len(batches)), rates))
            if windows.asked.any():
                with self._isolated(rng):
                    self._step(runtime.on_device(windows, self.device))

    def _step(self, windows: Windows) -> None:
        sure = torch.cat([windows.place, windows.answer]).flatten()
        loss = self.network.loss(windows, self.network.candidates(sure, self.method.negatives))
        if not loss.isfinite():
            raise MobilityError(f"{self.name} diverged at the rate {self.method.rate}. Set a lower rate.")
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()

    def _mrr(self, spans: Spans) -> float:
        reciprocals = []
        self.network.eval()
        with self._isolated(self._rng(0)), torch.no_grad():
            candidates = self.network.candidates()
            for batch in _batches(np.arange(len(spans.start)), self.method.batch):
                windows = runtime.on_device(self.sequences.windows(spans.take(batch)), self.device)
                scores = self.network(windows, candidates)[:, :-1]
                ranks = (scores >= scores.gather(1, windows.answer[windows.asked][:, None])).sum(1)
                reciprocals += ((ranks <= RANKING_LENGTH) / ranks.clamp(min=1)).tolist()
        return sum(reciprocals) / max(len(reciprocals), 1)

    def _partly_unknown(self, windows: Windows, rng: np.random.Generator) -> Windows:
        users, places = (
            rng.random(shape) < UNKNOWN_SHARE for shape in ((len(windows.user), 1), windows.user.shape)
        )
        return windows._replace(
            user=np.where(users, self.city.users, windows.user),
            place=np.where(places, self.city.places, windows.place),
        )

    def _rng(self, epoch: int) -> np.random.Generator:
        """Each epoch has its own, so that a resumed fit is the same as an unbroken one."""
        return np.random.default_rng([self.method.seed, epoch])

    def _isolated(self, rng: np.random.Generator) -> AbstractContextManager[None]:
        return runtime.isolated(int(rng.integers(2**32)), self.method.threads, self.device)

    def _state(self) -> dict[str, Any]:
        moments = self.optimizer.state_dict()["state"]
        return {
            "weights": runtime.as_arrays(self.network.state_dict()),
            "moments": {number: runtime.as_arrays(each) for number, each in moments.items()},
        }

    def _begin(self, state: dict[str, Any], rows: int) -> None:
        """Take up a state, if there is one, with graphs of the first `rows` visits."""
        with self._isolated(self._rng(0)):
            if state:
                self.network.restore(runtime.as_tensors(state["weights"]))
                moments = {number: runtime.as_tensors(each) for number, each in state["moments"].items()}
                self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
            self.network.count(runtime.tensor(self.sequences.moves(rows), self.device))

    def _save(self, done: Checkpoint) -> None:
        workspace.write_whole(self.path, fit_format.dumps(vars(done), __name__))

    def _resumed(self) -> Checkpoint:
        with suppress(OSError, fit_format.UnstorableError):
            return Checkpoint(**fit_format.loads(self.path.read_bytes(), __name__, self.training))
        return Checkpoint()


def _batches(order: Any, size: int) -> list[Any]:
    return np.array_split(order, -(-len(order) // size)) if len(order) else []
