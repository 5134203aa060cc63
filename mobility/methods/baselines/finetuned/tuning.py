"""Training a language model's adapter: the steps, their checkpoints, and how long they will take."""

import math
import time
from collections.abc import Callable, Sequence

import torch

from mobility.core.errors import CancelledError, MobilityError
from mobility.core.progress import Progress
from mobility.core.wording import duration
from mobility.methods.baselines.finetuned.language_model import LanguageModel
from mobility.methods.baselines.learning import CheckpointFile
from mobility.methods.baselines.pytorch import moments_of, set_moments

SECONDS_BETWEEN_CHECKPOINTS = 120
WARM_UP_SHARE = 0.05
_BYTES_A_WEIGHT = 2  # as nearly all models are published
_OPERATIONS = 6  # for each weight and token: forward, forward again to save memory, and backward
_EFFICIENCY = 0.6  # of a whole step, against one large product of matrices


def tune(
    model: LanguageModel,
    steps: Sequence[Sequence[int]],
    example: Callable[[int], tuple[str, str]],
    *,
    rate: float,
    title: str,
    progress: Progress,
    file: CheckpointFile,
) -> None:
    """Train the adapter by AdamW. The rate rises to `rate`, and then falls to zero.

    Args:
        model: Whose adapter is trained.
        steps: For each step, the numbers of its examples.
        example: Gives a numbered example's question and answer.
        rate: The highest learning rate.
        title: What `progress` and errors call the method.
        progress: Is called before each step, and may cancel.
        file: Where the state is kept, every two minutes and on a cancel. Training resumes from it.
    """
    optimizer = torch.optim.AdamW(model.trainable().values(), lr=rate, weight_decay=0)

    def save(steps_done: int) -> None:
        if steps_done:
            state = {"adapter": model.adapter(), "moments": moments_of(optimizer)}
            file.write(state | {"steps": steps_done, "base": model.base_hash})

    first, stored = 0, file.read()
    if stored.get("base") == model.base_hash:
        model.set_adapter(stored["adapter"])
        set_moments(optimizer, stored["moments"])
        first = stored["steps"]

    began = saved = time.monotonic()
    model.network.train()
    for step in range(first, len(steps)):
        label = f"Fine-tuning {title}"
        if step > first:
            seconds_left = (time.monotonic() - began) / (step - first) * (len(steps) - step)
            label += f": about {duration(seconds_left)} left"
        try:
            progress(label, step, len(steps))
        except CancelledError:
            save(step)
            raise
        done = (step + 0.5) / len(steps)
        optimizer.param_groups[0]["lr"] = rate * min(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))
        _step(model, optimizer, [example(number) for number in steps[step]], title)
        if time.monotonic() - saved >= SECONDS_BETWEEN_CHECKPOINTS:
            save(step + 1)
            saved = time.monotonic()
    model.network.eval()
    optimizer.zero_grad()


def _step(
    model: LanguageModel, optimizer: torch.optim.Optimizer, examples: list[tuple[str, str]], title: str
) -> None:
    """One update. Questions are long, so they go through one at a time, with no padding."""
    optimizer.zero_grad()
    try:
        for question, answer in examples:
            (model.loss(question, answer) / len(examples)).backward()
    except torch.OutOfMemoryError as error:
        raise MobilityError(f"{title} ran out of memory. Set a shorter window, or a smaller base.") from error
    size = torch.nn.utils.clip_grad_norm_(model.trainable().values(), max_norm=1.0)
    if not math.isfinite(size):
        raise MobilityError(f"{title} diverged. Set a lower rate.")
    optimizer.step()


def estimated_seconds(weights_bytes: int, tokens: int, device: str) -> float:
    """Roughly how long a model of this size takes to learn from so many tokens, by timing the device."""
    side = 512 if device == "cpu" else 4096
    half = device == "cuda" and torch.cuda.is_bf16_supported()
    matrix = torch.ones(side, side, device=device, dtype=torch.bfloat16 if half else torch.float32)
    timings = []
    for _ in range(5):
        began = time.perf_counter()
        (matrix @ matrix)[0, 0].item()  # reading a number waits for a GPU to finish
        timings.append(time.perf_counter() - began)
    operations_a_second = _EFFICIENCY * 2 * side**3 / min(timings)
    return _OPERATIONS * weights_bytes / _BYTES_A_WEIGHT * tokens / operations_a_second
