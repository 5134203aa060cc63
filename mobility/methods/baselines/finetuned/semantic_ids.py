"""GNPR-SID's names for places: their codes in a residual quantiser (an RQ-VAE). Like places share codes."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from mobility.core.arrays import Ints
from mobility.core.progress import Progress
from mobility.history import History
from mobility.history.settings import DEFAULT_SETTINGS
from mobility.methods.baselines.pytorch import isolated

LAYERS = (512, 256, 128, 64)  # the last is the length of a code's vector
LEVELS = "abc"  # a letter for each codebook
COMMONEST = 10  # hours and visitors that describe a place
MOST_COLUMNS = 4096  # for each kind of fact. Beyond that many users or regions, some share a column
EPOCHS, MOST_STEPS, BATCH = 40, 3000, 256
COMMITMENT = 0.25


def semantic_ids(training: History, codes: int, seed: int, progress: Progress) -> list[str]:
    """A name such as "<a3 b12 c7>" for each place. Places with the same three codes get a fourth."""
    facts, columns = _facts(training)
    chosen = _quantised(torch.tensor(facts), columns, codes, seed, progress)
    triples = [tuple(row) for row in chosen.tolist()]
    sharing, named = Counter(triples), Counter[tuple[int, ...]]()
    names = []
    for triple in triples:
        parts = [f"{level}{code}" for level, code in zip(LEVELS, triple, strict=True)]
        if sharing[triple] > 1:
            parts.append(f"d{named[triple]}")
            named[triple] += 1
        names.append(f"<{' '.join(parts)}>")
    return names


def _facts(training: History) -> tuple[Ints, int]:
    """For each place, the columns of its category, region, busy hours and frequent visitors, padded with -1.

    With them comes the number of columns.
    """
    places, visits = training.all_places, training.everyone
    kinds = [
        training.places.category[places, None],
        training.places.regions(DEFAULT_SETTINGS.region_length).of_place[places, None],
        _commonest(visits.place, visits.hour.astype(np.int64), len(places)),
        _commonest(visits.place, visits.user, len(places)),
    ]
    facts, columns = [], 0
    for values in kinds:
        facts.append(np.where(values >= 0, columns + values % MOST_COLUMNS, -1))
        columns += min(int(values.max()) + 1, MOST_COLUMNS)
    return np.hstack(facts), columns


def _commonest(place: Ints, value: Ints, places: int) -> Ints:
    """A row for each place, with the commonest values among its visits, padded with -1."""
    counts = pd.DataFrame({"place": place, "value": value}).groupby(["place", "value"]).size()
    ranked = counts.sort_values(ascending=False, kind="stable").reset_index()
    ranked["position"] = ranked.groupby("place").cumcount()
    kept = ranked[ranked["position"] < COMMONEST]
    found = np.full((places, COMMONEST), -1)
    found[kept["place"], kept["position"]] = kept["value"]
    return found


def _multi_hot(facts: Tensor, columns: int) -> Tensor:
    vectors = torch.zeros(len(facts), columns + 1)  # the extra column takes the padding
    vectors[torch.arange(len(facts))[:, None], facts] = 1
    return vectors[:, :-1]


def _perceptron(sizes: tuple[int, ...]) -> nn.Sequential:
    layers = []
    for inputs, outputs in pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-2])


class Quantiser(nn.Module):
    """An autoencoder. Each codebook in turn gives its nearest vector to what the earlier ones left over."""

    def __init__(self, columns: int, codes: int) -> None:
        super().__init__()
        self.encoder = _perceptron((columns, *LAYERS))
        self.decoder = _perceptron((*reversed(LAYERS), columns))
        self.codebooks = nn.Parameter(torch.zeros(len(LEVELS), codes, LAYERS[-1]))

    def encode(self, vectors: Tensor) -> Tensor:
        return functional.normalize(self.encoder(vectors))

    def quantise(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's code in each codebook, and what is left of it before and after each."""
        codes, remainders = [], [encoded]
        for codebook in self.codebooks:
            codes.append(torch.cdist(remainders[-1], codebook).argmin(1))
            remainders.append(remainders[-1] - codebook[codes[-1]].detach())
        return torch.stack(codes, 1), torch.stack(remainders)

    def loss(self, vectors: Tensor, quantised: bool) -> Tensor:
        """The error in rebuilding `vectors`, and if they are `quantised`, their distance from their codes."""
        encoded, distance = self.encode(vectors), torch.zeros(())
        if quantised:
            codes, remainders = self.quantise(encoded)
            chosen = self.codebooks[torch.arange(len(LEVELS))[:, None], codes.T]
            distance = (chosen - remainders[:-1].detach()).square().sum()
            distance = distance + COMMITMENT * remainders[1:].square().sum()
            encoded = encoded - remainders[-1].detach()  # the codes' sum, with the encoder's gradient
        error = functional.binary_cross_entropy_with_logits(self.decoder(encoded), vectors, reduction="sum")
        return (error + distance) / len(vectors)

    @torch.no_grad()
    def reseed(self, vectors: Tensor) -> None:
        """Move each code that none of these `vectors` uses onto one of them, so that none goes to waste."""
        encoded = self.encode(vectors)
        for level, codebook in enumerate(self.codebooks):
            codes, remainders = self.quantise(encoded)
            unused = codes[:, level].bincount(minlength=len(codebook)) == 0
            codebook[unused] = remainders[level, torch.randint(len(vectors), (int(unused.sum()),))]


def _quantised(facts: Tensor, columns: int, codes: int, seed: int, progress: Progress) -> Tensor:
    """Fit a quantiser, and give each place's codes. For the first half it is a plain autoencoder."""
    rng = np.random.default_rng(seed)
    with isolated(seed):
        quantiser = Quantiser(columns, codes)
    optimizer = torch.optim.AdamW(quantiser.parameters(), lr=0.001, fused=True)
    steps = min(EPOCHS * math.ceil(len(facts) / BATCH), MOST_STEPS)
    for step in range(steps):
        progress("Fitting GNPR-SID's semantic ids", step, steps)
        with isolated(int(rng.integers(2**32))):
            vectors = _multi_hot(facts[torch.randperm(len(facts))[:BATCH]], columns)
            quantised = step >= steps // 2
            if quantised and (step - steps // 2) % 10 == 0:
                quantiser.reseed(vectors)
            optimizer.zero_grad()
            quantiser.loss(vectors, quantised).backward()
            optimizer.step()
    with isolated(), torch.no_grad():
        encoded = [quantiser.encode(_multi_hot(some, columns)) for some in facts.split(BATCH)]
        return quantiser.quantise(torch.cat(encoded))[0]
