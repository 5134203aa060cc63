"""Parts that several networks share."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mobility.core.clock import SATURDAY
from mobility.methods.baselines.trained.settings import TransformerSettings
from mobility.methods.baselines.trained.windows import City, Windows

DAY_SLOTS = 48
_EQUATOR_KM = 40_075
_GRAM = 6


def embedding(rows: int, width: int, spread: float = 0.1) -> nn.Embedding:
    """A table of vectors, with one more row for whatever is first seen after training."""
    vectors = nn.Embedding(rows + 1, width)
    nn.init.normal_(vectors.weight, std=spread)
    return vectors


def day_slot(windows: Windows) -> Tensor:
    """The hour, on a working day or at the weekend."""
    return windows.hour.long() + 24 * (windows.weekday >= SATURDAY)


def km_between(some: Tensor, others: Tensor) -> Tensor:
    """The distance from each of `some` points to each of the `others`."""
    east, north = (some[..., :, None, axis] - others[..., None, :, axis] for axis in (0, 1))
    return (east.square_() + north.square_()).sqrt_()


def hours_between(windows: Windows) -> Tensor:
    """The hours between each pair of visits in each window."""
    return (windows.elapsed[:, :, None] - windows.elapsed[:, None, :]).abs()


def steps_back(windows: Windows) -> Tensor:
    """How many visits each column lies before each row. It is negative for a later one."""
    steps = torch.arange(windows.place.shape[1], device=windows.place.device)
    return steps[:, None] - steps


class Dropout(nn.Module):
    """Dropout that draws 16 random bits for each value.

    On a CPU, `nn.Dropout` takes a third of a small network's time to draw its masks.
    """

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.share:
            return values
        if not values.is_cpu:
            return functional.dropout(values, self.share)
        size = values.numel()
        words = torch.empty(size // 4 + 1, dtype=torch.int64, device=values.device).random_(-(2**63), None)
        kept = words.view(torch.int16)[:size].view(values.shape) >= int((self.share - 0.5) * 2**16)
        return values * (kept / (1 - self.share))


class Classifier(nn.Module):
    """A linear output layer, of which only the candidates' rows are worked out."""

    def __init__(self, city: City, width: int, spread: float = 0.1) -> None:
        super().__init__()
        self.weight, self.bias = embedding(city.places, width, spread), embedding(city.places, 1, 0)

    def rows(self, places: Tensor) -> Tensor:
        """Each place's weights, with its bias as the last column."""
        return torch.cat([self.weight(places), self.bias(places)], -1)

    @staticmethod
    def scores(states: Tensor, rows: Tensor) -> Tensor:
        return functional.linear(states, rows[:, :-1], rows[:, -1])


class AttentionBlock(nn.Module):
    """Causal self-attention, then a feed-forward layer."""

    def __init__(self, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, Dropout(dropout)
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        # Attention starts by copying what it reads, since the next place is so often a recent one.
        for copying in (self.project[1].weight[2 * width :], self.merge.weight):
            nn.init.eye_(copying)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width)
        )

    def attend(self, query: Tensor, key: Tensor, value: Tensor, relations: Tensor | None) -> Tensor:
        return functional.scaled_dot_product_attention(query, key, value, is_causal=True)

    def forward(self, states: Tensor, relations: Tensor | None = None) -> Tensor:
        query, key, value = self.project(states).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = self.attend(query, key, value, relations).transpose(1, 2).flatten(2)
        states = states + self.dropout(self.merge(attended))
        return states + self.dropout(self.feed(states))


class Encoder(nn.Module):
    """A causal Transformer with sinusoidal positions."""

    def __init__(self, width: int, sizes: TransformerSettings) -> None:
        super().__init__()
        angles = torch.arange(sizes.window)[:, None] * 10_000 ** -(torch.arange(0, width, 2) / width)
        self.register_buffer("positions", torch.cat([angles.sin(), angles.cos()], -1), persistent=False)
        blocks = []
        for _ in range(sizes.layers):
            blocks.append(AttentionBlock(width, sizes.heads, sizes.hidden, sizes.dropout))
        self.layers = nn.Sequential(Dropout(sizes.dropout), *blocks, nn.LayerNorm(width))

    def forward(self, visits: Tensor) -> Tensor:
        _, length, width = visits.shape
        return self.layers(visits * math.sqrt(width) + self.positions[:length])


class WeekHour(nn.Module):
    """A vector for each hour of the week. Each starts as its hour's, so that one day teaches the others."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_day, self.of_week = embedding(24, width), embedding(7 * 24, width, 0)

    def forward(self, weekday: Tensor, hour: Tensor) -> Tensor:
        return self.of_day(hour.long()) + self.of_week(24 * weekday + hour.long()) / 4


class Time2Vec(nn.Module):
    """One linear and many periodic functions of a share of a day or week. They start as its harmonics."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.frequency = nn.Parameter(2 * math.pi * (torch.arange(width) % 4 + 1.0))
        self.phase = nn.Parameter(2 * math.pi * torch.rand(width))

    def forward(self, share: Tensor) -> Tensor:
        angles = share[..., None] * self.frequency + self.phase
        return torch.cat([angles[..., :1] / (4 * math.pi), angles[..., 1:].sin()], -1)


class QuadkeyEmbedding(nn.Module):
    """The mean vector of the 6-grams in a place's quadkey, on a grid that may also be shifted.

    The grid lies on a flat map in kilometres, so that an anonymous city has quadkeys too.
    """

    def __init__(self, city: City, width: int, level: int, shifts: tuple[float, ...] = (0,)) -> None:
        super().__init__()
        tiles = city.km[:, None, :] / _EQUATOR_KM * 2**level + 2**level / 3 + np.array(shifts)[:, None]
        bits = np.floor(tiles).astype(np.int64)[..., None] >> np.arange(level) & 1
        digits = bits[:, :, 0] + 2 * bits[:, :, 1]
        grams = np.lib.stride_tricks.sliding_window_view(digits, _GRAM, -1) @ 4 ** np.arange(_GRAM)
        grams[-1] = 4**_GRAM
        self.register_buffer("grams", torch.tensor(grams).flatten(1), persistent=False)
        self.vectors = embedding(4**_GRAM, width)

    def forward(self, places: Tensor) -> Tensor:
        total = functional.embedding_bag(self.grams[places], self.vectors.weight, mode="sum")
        return total / math.sqrt(self.grams.shape[1])


class Transitions(nn.Module):
    """The directed graph of moves in training, as each move's share of those from its place."""

    def __init__(self, city: City) -> None:
        super().__init__()
        self.size = city.places + 1
        self.register_buffer("edges", torch.zeros(2, 0, dtype=torch.int64))
        self.register_buffer("shares", torch.zeros(0))
        self.register_buffer("totals", torch.ones(self.size))  # the moves from each place, and its loop

    def count(self, moves: Tensor) -> None:
        loops = torch.arange(self.size, device=moves.device) * (self.size + 1)
        pairs, counts = torch.cat([moves[0] * self.size + moves[1], loops]).unique(return_counts=True)
        self.edges = torch.stack([pairs // self.size, pairs % self.size])
        self.totals = moves[0].bincount(minlength=self.size) + 1.0
        self.shares = counts / self.totals[self.edges[0]]

    def spread(self, values: Tensor) -> Tensor:
        """For each place, the weighted mean of the values at the places that follow it."""
        starts = self._starts(torch.arange(self.size, device=values.device))
        return functional.embedding_bag(
            self.edges[1], values, starts, mode="sum", per_sample_weights=self.shares
        )

    def between(self, sources: Tensor, position: Tensor, columns: int) -> Tensor:
        """A row of shares for each source. `position` gives each place its column, or -1."""
        starts = self._starts(sources)
        sizes = self._starts(sources + 1) - starts
        row = torch.repeat_interleave(sizes)
        edge = torch.arange(len(row), device=row.device) + (starts + sizes - sizes.cumsum(0))[row]
        dense = self.shares.new_zeros(len(sources), columns + 1)
        dense[row, position[self.edges[1, edge]]] = self.shares[edge]
        return dense[:, :-1]

    def _starts(self, places: Tensor) -> Tensor:
        return torch.searchsorted(self.edges[0], places)
