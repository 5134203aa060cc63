"""A causal language model with a LoRA adapter: the loss of an answer, and a search over places' names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer

from mobility.core.errors import MobilityError
from mobility.methods.baselines.finetuned.base_model import weights_hash
from mobility.methods.baselines.learning import Arrays
from mobility.methods.baselines.pytorch import as_arrays, as_tensors, isolated

Tokens = tuple[int, ...]
_LONGEST_NAME = 24  # in tokens


class NameTree:
    """Some places' names as tokens: which token may follow each beginning, and whose each whole name is."""

    def __init__(self, places: Mapping[Tokens, int]) -> None:
        self.places = places
        following = defaultdict(set)
        for name in places:
            for length, token in enumerate(name):
                following[name[:length]].add(token)
        self.following = dict(following)


class _Beam(NamedTuple):
    """The beginning of a name, or a whole one."""

    log_probability: float
    tokens: Tokens
    parent: int  # the row of the model's cache that holds all but its last token


class LanguageModel:
    """The model in a `folder`, with a new adapter that changes nothing until it is trained or set."""

    def __init__(self, folder: Path, *, lora_rank: int, device: str, seed: int) -> None:
        self.device, self.base_hash = device, weights_hash(folder)
        half = device == "cuda" and torch.cuda.is_bf16_supported()
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            base = AutoModelForCausalLM.from_pretrained(
                folder,
                dtype=torch.bfloat16 if half else torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
            )
        except Exception as error:  # each library under `from_pretrained` has errors of its own
            reason = str(error).partition("\n")[0]
            raise MobilityError(f"{folder} does not hold a causal language model: {reason}") from error
        self._longest = getattr(base.config, "max_position_embeddings", None)
        if device != "cpu":  # a GPU has less memory than time to spare
            base.activation_checkpointing_enable()
        adapter = LoraConfig(r=lora_rank, lora_alpha=2 * lora_rank, target_modules="all-linear")
        with isolated(seed):
            self.network = get_peft_model(base, adapter)
        self.network.to(device).eval()

    def trainable(self) -> dict[str, Tensor]:
        """The adapter's weights, by name."""
        return {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}

    def adapter(self) -> Arrays:
        return as_arrays(self.trainable())

    def set_adapter(self, arrays: Arrays) -> None:
        stored = as_tensors(arrays)
        with torch.no_grad():
            for name, weight in self.trainable().items():
                weight.copy_(stored[name])

    def loss(self, question: str, name: str) -> Tensor:
        """Minus the log probability that the model answers a `question` with this `name`."""
        [answer] = self._name_tokens([name])
        tokens = self._tensor([*self._question_tokens(question), *answer[:-1]])
        logits = self.network(input_ids=tokens[None], logits_to_keep=len(answer), use_cache=False).logits
        return functional.cross_entropy(
            logits[0, -len(answer) :].float(), self._tensor(answer), reduction="sum"
        )

    def name_tree(self, names: Mapping[int, str]) -> NameTree:
        """The tree of these places' `names`."""
        places = dict(zip(self._name_tokens(list(names.values())), names, strict=True))
        if len(places) < len(names):
            raise MobilityError("The base model's tokenizer cannot tell the places' names apart.")
        return NameTree(places)

    @torch.inference_mode()
    def likeliest(self, question: str, trees: Sequence[NameTree], beams: int) -> list[int]:
        """The places whose names are the likeliest answers, by a beam search that never leaves the `trees`.

        The question is read once. `generate` would read it again for every beam.
        """
        tokens = self._tensor(self._question_tokens(question))
        output = self.network(input_ids=tokens[None], logits_to_keep=1, use_cache=True)
        unfinished, finished = [_Beam(0.0, (), 0)], []
        while True:
            longer = _extended(unfinished, output.logits[:, -1].float().log_softmax(-1).cpu(), trees)
            unfinished = []
            for beam in longer:
                owners = [tree.places[beam.tokens] for tree in trees if beam.tokens in tree.places]
                if owners:
                    finished.append((beam.log_probability, owners[0]))
                elif len(unfinished) < beams:
                    unfinished.append(beam)
            if not unfinished:
                return [place for _, place in sorted(finished, reverse=True)[:beams]]
            cache = output.cache
            cache.reorder_cache(self._tensor([beam.parent for beam in unfinished]))
            latest = self._tensor([beam.tokens[-1] for beam in unfinished])
            output = self.network(input_ids=latest[:, None], cache=cache, use_cache=True)

    def _question_tokens(self, question: str) -> list[int]:
        # A category that spells one of the model's special tokens stays text.
        tokens = self._tokenizer(question, split_special_tokens=True, verbose=False).input_ids
        if self._longest and len(tokens) + _LONGEST_NAME > self._longest:
            raise MobilityError(
                f"A question has {len(tokens):,} tokens, and the base model reads at most {self._longest:,} "
                "with its answer. Set a shorter window."
            )
        return tokens

    def _name_tokens(self, names: list[str]) -> list[Tokens]:
        """Each name as the model writes it: after a space, as it stands in a question."""
        if not names:
            return []
        encoded = self._tokenizer([f" {name}" for name in names], add_special_tokens=False)
        return [tuple(tokens) for tokens in encoded.input_ids]

    def _tensor(self, numbers: Any) -> Tensor:
        return torch.tensor(numbers, device=self.device)


def _extended(beams: list[_Beam], log_probabilities: Tensor, trees: Sequence[NameTree]) -> list[_Beam]:
    """Each beam with each token that may follow it, likeliest first. `log_probabilities` has a row a beam."""
    longer = []
    for row, beam in enumerate(beams):
        allowed = sorted({token for tree in trees for token in tree.following.get(beam.tokens, ())})
        for token, step in zip(allowed, log_probabilities[row, allowed].tolist(), strict=True):
            longer.append(_Beam(beam.log_probability + step, (*beam.tokens, token), row))
    return sorted(longer, reverse=True)
