"""LLM4POI and GNPR-SID as methods. They differ in what they call a place, and in how they ask."""

import logging
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mobility.core.arrays import Ints, distinct
from mobility.core.clock import HOUR
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.core.wording import counted, duration
from mobility.history import History
from mobility.history.case import RANKING_LENGTH, Case, past_cases
from mobility.methods.baselines.finetuned import questions
from mobility.methods.baselines.trained.catalogue import SMALLER
from mobility.methods.baselines.trained.fitted import Arrays, read_arrays, write_arrays
from mobility.methods.baselines.trained.settings import check_parameters
from mobility.tracing.events import Answered, Events, Evidence, Ranked

if TYPE_CHECKING:
    from mobility.methods.baselines.finetuned.base_model import BaseModel
    from mobility.methods.baselines.finetuned.language_model import LanguageModel, NameTree

DEFAULT_BASE = "Qwen/Qwen2.5-1.5B"
NEEDS_EXTRA = "needs an extra. In the clone, run `uv sync --extra finetune` or `pip install '.[finetune]'`."
LONGEST_UNASKED_ON_A_CPU = HOUR
_FILE = "fit.npz"


def has_extra() -> bool:
    return all(find_spec(name) for name in ("torch", "transformers", "peft"))


@dataclass(frozen=True)
class FineTuning:
    """A finished fit."""

    base: str  # a hash of the base model's weights, without which the adapter is of no use
    adapter: Arrays
    names: Any  # an array of text: the name of each place that training knew
    examples: int


@dataclass(kw_only=True, eq=False)
class FineTuned:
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

    title: ClassVar[str]
    version: ClassVar[int] = 1
    caveat: ClassVar[str] = SMALLER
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
    fitted: FineTuning | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if not has_extra():
            raise MobilityError(f"{self.title.lower()} {NEEDS_EXTRA}")
        self.base = str(self.base)
        check_parameters(self)

    def __getstate__(self) -> dict[str, Any]:
        """A copy takes the fit's arrays, and loads the base model for itself."""
        return {name: value for name, value in vars(self).items() if name != "_loaded"}

    def names(self, training: History, progress: Progress) -> list[str]:
        """A different name for each place that `training` knows."""
        raise NotImplementedError

    def later_name(self, place: int) -> str | None:
        """The name of a place first visited after training, if it can have one."""
        return None

    def question(self, case: Case, names: Any) -> str:
        """The text that the model completes with a name."""
        raise NotImplementedError

    def fit(self, training: History, progress: Progress = silent, checkpoints: Path | None = None) -> None:
        """Learn from `training`. With a folder for `checkpoints`, it resumes from where it was stopped."""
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
        tune(model, steps, example, rate=self.rate, title=self.title, progress=progress, folder=checkpoints)
        self.fitted = FineTuning(
            base=model.base_hash, adapter=model.adapter(), names=np.array(names), examples=len(cases)
        )
        self._loaded = model, model.name_tree(dict(enumerate(names)))

    def save_fit(self, folder: Path) -> None:
        """Write the fit to a `folder`. The base model stays where it is."""
        write_arrays(folder / _FILE, vars(self._require_fit()))

    def load_fit(self, folder: Path) -> None:
        """Read the fit that `save_fit` wrote. It is refused if the base model is no longer the same."""
        from mobility.methods.baselines.finetuned.base_model import local_folder, weights_hash

        fitted = FineTuning(**read_arrays(folder / _FILE))
        if fitted.base != weights_hash(local_folder(self.base)):
            raise ValueError(f"{self.base} has changed since this fit was made.")
        self.fitted = fitted
        vars(self).pop("_loaded", None)

    def rank(self, case: Case) -> Events:
        """The events that answer a `case`. The model can write only the names of real places."""
        fitted, (model, known) = self._require_fit(), self._loaded
        shown = case.history.recent(case.query.user, self.window).place
        later = {place: self.later_name(place) for place in shown[shown >= len(fitted.names)].tolist()}
        trees = [known, model.name_tree({place: name for place, name in later.items() if name})]
        best: Ints = np.array(model.likeliest(self.question(case, fitted.names), trees, self.beams), np.int64)
        ranking = tuple(distinct(best, shown[::-1])[:RANKING_LENGTH].tolist())
        why = f"Ranked by {Path(self.base).name}, fine-tuned on {counted(fitted.examples, 'visit')}."
        yield Ranked.direct(ranking, evidence=Evidence((why,)))
        yield Answered(ranking)

    def _name(self, place: int, names: Any) -> str:
        return str(names[place]) if place < len(names) else self.later_name(place) or "<new>"

    def _announce(self, base: "BaseModel", cases: list[Case], progress: Progress) -> None:
        """Say what the fit will download and how long it will take. A long one on a CPU must be asked for."""
        from mobility.methods.baselines.finetuned.tuning import estimated_seconds

        visits = sum(min(case.own.size, self.window) for case in cases)
        tokens = self.epochs * (visits * questions.TOKENS_A_VISIT + len(cases) * questions.TOKENS_A_QUESTION)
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
        from mobility.methods.baselines.trained.runtime import choose_device

        return choose_device(self.device, automatic=("cuda", "mps"))

    def _language_model(self) -> "LanguageModel":
        from mobility.methods.baselines.finetuned.base_model import local_folder
        from mobility.methods.baselines.finetuned.language_model import LanguageModel

        folder = local_folder(self.base)
        return LanguageModel(folder, lora_rank=self.lora_rank, device=self._device(), seed=self.seed)

    def _require_fit(self) -> FineTuning:
        if self.fitted is None:
            raise MobilityError(f"Fit {self.title} before asking it to rank.")
        return self.fitted

    @cached_property
    def _loaded(self) -> "tuple[LanguageModel, NameTree]":
        fitted, model = self._require_fit(), self._language_model()
        model.set_adapter(fitted.adapter)
        return model, model.name_tree(dict(enumerate(fitted.names.tolist())))


@dataclass(kw_only=True, eq=False)
class LLM4POI(FineTuned):
    """LLM4POI: a language model that is fine-tuned to write the next place's number."""

    title: ClassVar[str] = "LLM4POI"

    def names(self, training: History, progress: Progress) -> list[str]:
        return [self.later_name(place) for place in training.all_places.tolist()]

    def later_name(self, place: int) -> str:
        return f"<{place}>"

    def question(self, case: Case, names: Any) -> str:
        visits = case.history.recent(case.query.user, self.window)
        return questions.llm4poi_question(case, visits, lambda place: self._name(place, names))


@dataclass(kw_only=True, eq=False)
class GNPRSID(FineTuned):
    """GNPR-SID: a language model that is fine-tuned to write the next place's semantic id.

    Args:
        codes: The size of each of the three codebooks that the ids come from.
    """

    title: ClassVar[str] = "GNPR-SID"

    window: int = 49
    codes: int = 32

    def names(self, training: History, progress: Progress) -> list[str]:
        from mobility.methods.baselines.finetuned.semantic_ids import semantic_ids

        return semantic_ids(training, self.codes, self.seed, progress)

    def question(self, case: Case, names: Any) -> str:
        visits = case.history.recent(case.query.user, self.window)
        return questions.gnpr_sid_question(case, visits, lambda place: self._name(place, names))


FINE_TUNED: dict[str, type[FineTuned]] = {"llm4poi": LLM4POI, "gnpr-sid": GNPRSID}


def summary(kind: type[FineTuned]) -> str:
    """The line that describes a baseline in lists of methods."""
    what = str(kind.__doc__).partition("\n")[0]
    cost = f"By default it downloads {DEFAULT_BASE} (about 3 GB), and takes hours on a GPU."
    return f"Our small {what} {cost}" + ("" if has_extra() else f" It {NEEDS_EXTRA}")
