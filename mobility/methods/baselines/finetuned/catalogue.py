"""LLM4POI and GNPR-SID as methods. They differ in what they call a place, and in how they ask.

A case becomes a question, whose answer is the name of a place. A name is in angle brackets, so none is the
start of another.
"""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mobility.core.arrays import distinct
from mobility.core.clock import DAY, HOUR, WEEKDAYS
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress
from mobility.core.wording import counted, duration, one_line, time_of_day
from mobility.history import History, Visits
from mobility.history.case import RANKING_LENGTH, Case, past_cases
from mobility.methods.baselines.learning import Arrays, CheckpointFile, LearnedBaseline
from mobility.tracing.events import Answered, Events, Evidence, Ranked

if TYPE_CHECKING:
    from mobility.methods.baselines.finetuned.base_model import BaseModel
    from mobility.methods.baselines.finetuned.language_model import LanguageModel, NameTree

DEFAULT_BASE = "Qwen/Qwen2.5-1.5B"
LONGEST_UNASKED_ON_A_CPU = HOUR
TOKENS_A_VISIT = 24  # roughly, in either kind of question
TOKENS_A_QUESTION = 50  # besides its visits
LONGEST_CATEGORY = 40


@dataclass(frozen=True)
class FineTuning:
    """A finished fit."""

    base: str  # a hash of the base model's weights, without which the adapter is of no use
    adapter: Arrays
    names: Any  # an array of text: the name of each place that training knew
    examples: int


@dataclass(kw_only=True, eq=False)
class FineTuned(LearnedBaseline[FineTuning]):
    """A language model, fine-tuned with LoRA to write the name of the next place.

    Args:
        base: The model to start from: a name on Hugging Face's hub, or a folder.
        window: How many of the user's latest visits a question lists.
        examples: The most training visits that it learns from, each as the answer to one question.
        epochs: The passes over them.
        batch: The questions in one step.
        rate: AdamW's highest learning rate.
        lora_rank: The rank of the adapter on each linear layer.
        beams: How many names the search for a ranking follows at once.
        device: cpu, cuda or mps (Apple's GPU). auto takes a GPU, or the CPU for a fit of up to an hour.
        seed: Decides the examples, their order and the adapter's starting weights.
    """

    libraries = ("torch", "transformers", "peft")
    needs = "needs an extra. In the clone, run `uv sync --extra finetune` or `pip install '.[finetune]'`."
    decider: ClassVar[str] = "a fine-tuned LLM"
    costly: ClassVar[bool] = True
    max_workers: ClassVar[int] = 1  # each worker would load the whole model

    base: str = DEFAULT_BASE
    window: int = 100
    examples: int = 24_000
    epochs: int = 1
    batch: int = 8
    rate: float = 0.0003
    lora_rank: int = 16
    beams: int = RANKING_LENGTH
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.base = str(self.base)

    def names(self, training: History, progress: Progress) -> list[str]:
        """A different name for each place that `training` knows."""
        raise NotImplementedError

    def later_name(self, place: int) -> str | None:
        """The name of a place first visited after training, if it can have one."""
        return None

    def question(self, case: Case, names: Any) -> str:
        """The text that the model completes with a name."""
        raise NotImplementedError

    def rank(self, case: Case) -> Events:
        """The events that answer a `case`. The model can write only the names of real places."""
        names, (model, known) = self.fitted.names, self._loaded
        shown = case.history.recent(case.query.user, self.window).place
        later = {place: self.later_name(place) for place in shown[shown >= len(names)].tolist()}
        trees = [known, model.name_tree({place: name for place, name in later.items() if name})]
        best = np.array(model.likeliest(self.question(case, names), trees, self.beams), np.int64)
        ranking = tuple(distinct(best, shown[::-1])[:RANKING_LENGTH].tolist())
        why = f"Ranked by {Path(self.base).name}, fine-tuned on {counted(self.fitted.examples, 'visit')}."
        yield Ranked.direct(ranking, evidence=Evidence((why,)))
        yield Answered(ranking)

    def _lines(self, visits: Visits, names: Any) -> list[str]:
        """Each visit's time, and its place's name."""
        lines = []
        for row, place in enumerate(visits.place.tolist()):
            name = names[place] if place < len(names) else self.later_name(place) or "<new>"
            lines.append(f"{_time(visits.day[row], visits.weekday[row], visits.hour[row])} {name}")
        return lines

    def _learn(self, training: History, progress: Progress, checkpoint: CheckpointFile) -> FineTuning:
        from mobility.methods.baselines.finetuned.base_model import BaseModel
        from mobility.methods.baselines.finetuned.tuning import tune

        progress(f"Looking up {self.base}", 0, None)
        base, cases = BaseModel(self.base), list(past_cases(training, self.examples, self.seed))
        self._announce(base, [case for case, _ in cases], progress)
        base.download()
        names = self.names(training, progress)
        model = self._language_model()

        def example(number: int) -> tuple[str, str]:
            case, truth = cases[number]
            return self.question(case, names), names[truth]

        rng = np.random.default_rng(self.seed)
        order = np.concatenate([rng.permutation(len(cases)) for _ in range(self.epochs)])
        steps = [order[start : start + self.batch].tolist() for start in range(0, len(order), self.batch)]
        tune(model, steps, example, rate=self.rate, title=self.title, progress=progress, file=checkpoint)
        self._loaded = model, model.name_tree(dict(enumerate(names)))
        return FineTuning(model.base_hash, model.adapter(), names=np.array(names), examples=len(cases))

    def _from_arrays(self, stored: Arrays) -> FineTuning:
        """A fit is refused if the base model is no longer the same."""
        from mobility.methods.baselines.finetuned.base_model import local_folder, weights_hash

        if stored["base"] != weights_hash(local_folder(self.base)):
            raise ValueError(f"{self.base} has changed since this fit was made.")
        return FineTuning(**stored)

    def _announce(self, base: "BaseModel", cases: list[Case], progress: Progress) -> None:
        """Say what the fit will download and how long it will take. A long one on a CPU needs device=cpu."""
        from mobility.methods.baselines.finetuned.tuning import estimated_seconds

        visits = sum(min(case.own.size, self.window) for case in cases)
        tokens = self.epochs * (visits * TOKENS_A_VISIT + len(cases) * TOKENS_A_QUESTION)
        device = self._device()
        seconds = estimated_seconds(base.weights_bytes, tokens, device)
        time = f"roughly {duration(seconds)}" if seconds >= 60 else "under a minute"
        where = "CPU" if device == "cpu" else "GPU"
        plan = f"take {time} on the {where} to learn from {counted(len(cases), 'visit')}"
        if base.download_bytes:
            plan = f"download {self.base} ({base.download_bytes / 1e9:.2f} GB), and {plan}"
        if self.device == "auto" and device == "cpu" and seconds > LONGEST_UNASKED_ON_A_CPU:
            raise MobilityError(
                f"PyTorch finds no GPU, so {self.title} would {plan}. Set device to cpu to go ahead, "
                "or choose a smaller base, fewer examples or a shorter window."
            )
        logging.getLogger(__name__).warning("%s will %s.", self.title, plan)
        progress(f"{self.title} will {plan}", 0, 1)

    def _device(self) -> str:
        from mobility.methods.baselines.pytorch import choose_device

        return choose_device(self.device, automatic=("cuda", "mps"))

    def _language_model(self) -> "LanguageModel":
        from mobility.methods.baselines.finetuned.base_model import local_folder
        from mobility.methods.baselines.finetuned.language_model import LanguageModel

        folder = local_folder(self.base)
        return LanguageModel(folder, lora_rank=self.lora_rank, device=self._device(), seed=self.seed)

    @cached_property
    def _loaded(self) -> "tuple[LanguageModel, NameTree]":
        fitted, model = self.fitted, self._language_model()
        model.set_adapter(fitted.adapter)
        return model, model.name_tree(dict(enumerate(fitted.names.tolist())))


@dataclass(kw_only=True, eq=False)
class LLM4POI(FineTuned):
    """LLM4POI: a language model that is fine-tuned to write the next place's number."""

    def names(self, training: History, progress: Progress) -> list[str]:
        return [self.later_name(place) for place in training.all_places.tolist()]

    def later_name(self, place: int) -> str:
        return f"<{place}>"

    def question(self, case: Case, names: Any) -> str:
        """The user's number, their earlier visits and those of the last day, each with its category."""
        visits = case.history.recent(case.query.user, self.window)
        earlier, latest = [], []
        for row, line in enumerate(self._lines(visits, names)):
            category = one_line(case.places.category_name(visits.place[row]), LONGEST_CATEGORY)
            if case.query.time - visits.time[row] > DAY:
                earlier.append(f"{line} {category}".rstrip())
            else:
                latest.append(f"{line} {category}".rstrip())
        lines = [f"Earlier visits of user {visits.user[-1]}:", *earlier, "The last 24 hours:", *latest]
        return "\n".join([*lines, _last_line(case)])


@dataclass(kw_only=True, eq=False)
class GNPRSID(FineTuned):
    """GNPR-SID: a language model that is fine-tuned to write the next place's semantic id.

    Args:
        codes: The size of each of the three codebooks that the ids come from.
    """

    title = "GNPR-SID"

    window: int = 49
    codes: int = 32

    def names(self, training: History, progress: Progress) -> list[str]:
        from mobility.methods.baselines.finetuned.semantic_ids import semantic_ids

        return semantic_ids(training, self.codes, self.seed, progress)

    def question(self, case: Case, names: Any) -> str:
        """The user's number and their visits. A name already says what a place is like."""
        visits = case.history.recent(case.query.user, self.window)
        lines = [f"Visits of user {visits.user[-1]}:", *self._lines(visits, names)]
        return "\n".join([*lines, _last_line(case)])


def _last_line(case: Case) -> str:
    """The line that the model completes. It has the form of a visit, unless the time is hidden."""
    when = "Next" if case.time_hidden else _time(case.now.day, case.now.weekday, case.now.hour)
    return f"Which place comes next?\n{when}"


def _time(day: int, weekday: int, hour: float) -> str:
    """A time in the form "Fri 11-09 16:54"."""
    month_and_day = str(np.datetime64(int(day), "D"))[-5:]
    return f"{WEEKDAYS[weekday][:3]} {month_and_day} {time_of_day(float(hour))}"


FINE_TUNED: dict[str, type[FineTuned]] = {"llm4poi": LLM4POI, "gnpr-sid": GNPRSID}


def summary(kind: type[FineTuned]) -> str:
    """The line that describes a baseline in lists of methods."""
    what = str(kind.__doc__).partition("\n")[0]
    cost = f"By default it downloads {DEFAULT_BASE} (about 3 GB), and takes hours on a GPU."
    return f"Our small {what} {cost}" + ("" if kind.is_installed() else f" It {kind.needs}")
