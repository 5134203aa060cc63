"""The one trainer: batches, early stopping on a validation slice, seeds, progress and resuming."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

import numpy as np
import torch

from mobility.core.arrays import Floats, Ints
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress
from mobility.history import History
from mobility.history.case import RANKING_LENGTH
from mobility.methods.baselines import pytorch
from mobility.methods.baselines.learning import Arrays, CheckpointFile
from mobility.methods.baselines.trained.network import Network, on_device
from mobility.methods.baselines.trained.settings import NetworkSettings
from mobility.methods.baselines.trained.windows import City, Sequences, Spans, Windows

VALIDATION_SHARE = 0.1  # the latest training visits
VALIDATION_WINDOWS = 512
FEWEST_STEPS = 8  # in an epoch: a small history gets smaller batches
VISITS_A_STEP = 16_384  # at most, where windows are long
UNKNOWN_SHARE = 0.02  # of users and places are hidden in training, so that the unknown ones get vectors


@dataclass
class Checkpoint:
    """All that the next epoch depends on. A state has the network's `weights` and AdamW's `moments`."""

    validation: Floats = field(default_factory=lambda: np.zeros(0))  # the MRR after each epoch
    final_epochs: int = 0  # how many are done
    best: Arrays = field(default_factory=dict)  # the state after the best epoch
    latest: Arrays = field(default_factory=dict)

    @property
    def epochs_since_best(self) -> int:
        return int(len(self.validation) - 1 - self.validation.argmax()) if len(self.validation) else 0


class Trainer:
    """Fits the network that `build` makes. It resumes from a checkpoint `file`, written after each epoch."""

    def __init__(
        self,
        settings: NetworkSettings,
        build: Callable[[City], Network],
        training: History,
        progress: Progress,
        file: CheckpointFile,
    ) -> None:
        self.settings, self.progress, self.visits = settings, progress, len(training)
        self.name, self.file = type(settings).__name__, file
        self.device = pytorch.choose_device(settings.device)
        self.city = City.of(training)
        self.sequences = Sequences(training, self.city)
        with self._isolated(self._rng(0)):
            self.network = build(self.city).to(self.device)
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(),
            lr=settings.rate,
            betas=(0.9, 0.98),
            weight_decay=settings.decay,
            fused=True,
        )

    def fit(self) -> tuple[Arrays, Floats]:
        """Returns the network's weights, and its MRR on the validation slice after each epoch."""
        done = Checkpoint(**self.file.read())
        self._stop_early(done, self.visits - int(VALIDATION_SHARE * self.visits))
        self._finish(done, self.visits)
        return pytorch.as_arrays(self.network.state_dict()), done.validation

    def _stop_early(self, done: Checkpoint, rows: int) -> None:
        """Learn from the first `rows` visits for as long as that helps with the later ones."""
        settings = self.settings
        held_out = self.sequences.after(rows, settings.window)
        held_out = held_out.take(self._rng(0).permutation(len(held_out.start))[:VALIDATION_WINDOWS])
        self._begin(done.latest, rows)
        while len(done.validation) < settings.epochs and done.epochs_since_best < settings.patience:
            epoch = len(done.validation) + 1
            label = f"Fitting {self.name}: epoch {epoch} of at most {settings.epochs}"
            first_rate = 0 if epoch == 1 else settings.rate  # the first epoch warms up
            self._epoch(epoch, rows, (first_rate, settings.rate), label)
            done.validation = np.append(done.validation, self._mrr(held_out))
            done.latest = self._state()
            if done.epochs_since_best == 0:
                done.best = done.latest
            self.file.write(vars(done))

    def _finish(self, done: Checkpoint, rows: int) -> None:
        """Learn from all `rows`, the validation slice too, since the latest visits matter most."""
        settings, total = self.settings, self.settings.final_epochs
        self._begin(done.latest if done.final_epochs else done.best, rows)
        for epoch in range(done.final_epochs, total):
            rates = settings.rate * (1 - epoch / total), settings.rate * (1 - (epoch + 1) / total)
            label = f"Fitting {self.name}: final epoch {epoch + 1} of {total}"
            self._epoch(settings.epochs + 1 + epoch, rows, rates, label)
            done.final_epochs, done.latest = epoch + 1, self._state()
            self.file.write(vars(done))

    def _epoch(self, number: int, rows: int, rates: tuple[float, float], label: str) -> None:
        """One pass over the first `rows` visits, as the rate moves from one of `rates` to the other."""
        rng = self._rng(number)
        window = self.settings.window
        spans = self.sequences.covering(rows, min(self.settings.questions or window, window), rng)
        spans = self.sequences.reaching_back(spans, window)
        size = min(self.settings.batch, len(spans.start) // FEWEST_STEPS + 1)
        batches = self._batches(spans, rng.permutation(len(spans.start)), size)
        with self._isolated(self._rng(0)), torch.no_grad():
            self.network.start_epoch()
        self.network.train()
        for step, batch in enumerate(batches):
            self.progress(label, step, len(batches))
            windows = self._partly_unknown(self.sequences.windows(spans.take(batch)), rng)
            self.optimizer.param_groups[0]["lr"] = float(np.interp(step + 0.5, (0, len(batches)), rates))
            if windows.asked.any():
                with self._isolated(rng):
                    self._step(on_device(windows, self.device))

    def _batches(self, spans: Spans, order: Ints, size: int) -> list[Ints]:
        """The windows in batches of at most `size`, which come in the `order` of their first windows."""
        if not len(order):
            return []
        if not self.settings.questions:
            return np.array_split(order, math.ceil(len(order) / size))
        # Long windows differ greatly in length, so like ones go together, to spare the padding.
        lengths = (spans.stop - spans.start)[order]
        batches: list[list[int]] = [[]]
        for position in np.argsort(lengths, kind="stable").tolist():
            batch = batches[-1]
            if batch and (len(batch) == size or (len(batch) + 1) * lengths[position] > VISITS_A_STEP):
                batches.append([])
            batches[-1].append(position)
        return [order[batch] for batch in sorted(batches)]

    def _step(self, windows: Windows) -> None:
        sure = torch.cat([windows.place, windows.answer]).flatten()
        loss = self.network.loss(windows, self.network.candidates(sure, self.settings.negatives))
        if not loss.isfinite():
            raise MobilityError(f"{self.name} diverged at the rate {self.settings.rate}. Set a lower rate.")
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()

    def _mrr(self, spans: Spans) -> float:
        """The mean reciprocal rank of the true places in these windows."""
        reciprocals = []
        self.network.eval()
        with self._isolated(self._rng(0)), torch.no_grad():
            candidates = self.network.candidates()
            for batch in self._batches(spans, np.arange(len(spans.start)), self.settings.batch):
                windows = on_device(self.sequences.windows(spans.take(batch)), self.device)
                scores = self.network(windows, candidates)[:, :-1]
                ranks = (scores >= scores.gather(1, windows.answer[windows.asked][:, None])).sum(1)
                reciprocals += ((ranks <= RANKING_LENGTH) / ranks.clamp(min=1)).tolist()
        return sum(reciprocals) / max(len(reciprocals), 1)

    def _partly_unknown(self, windows: Windows, rng: np.random.Generator) -> Windows:
        """The windows, with a few users and places replaced by the unknown one."""
        users = rng.random((len(windows.user), 1)) < UNKNOWN_SHARE
        places = rng.random(windows.place.shape) < UNKNOWN_SHARE
        return windows._replace(
            user=np.where(users, self.city.users, windows.user),
            place=np.where(places, self.city.places, windows.place),
        )

    def _rng(self, epoch: int) -> np.random.Generator:
        """An epoch's own random numbers, which make a resumed fit the same as an unbroken one."""
        return np.random.default_rng([self.settings.seed, epoch])

    def _isolated(self, rng: np.random.Generator) -> AbstractContextManager[None]:
        return pytorch.isolated(int(rng.integers(2**32)), self.settings.threads, self.device)

    def _state(self) -> Arrays:
        weights = pytorch.as_arrays(self.network.state_dict())
        return {"weights": weights, "moments": pytorch.moments_of(self.optimizer)}

    def _begin(self, state: Arrays, rows: int) -> None:
        """Load a state, if there is one, and count the moves in the first `rows` visits."""
        with self._isolated(self._rng(0)):
            if state:
                self.network.restore(state["weights"])
                pytorch.set_moments(self.optimizer, state.get("moments", {}))  # none before the first step
            self.network.count(pytorch.tensor(self.sequences.moves(rows), self.device))
