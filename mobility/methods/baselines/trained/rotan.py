"""ROTAN (Feng et al., KDD 2024): Transformers over complex vectors that are rotated by the time."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from mobility.methods.baselines.trained.layers import (
    Classifier,
    Dropout,
    Encoder,
    QuadkeyEmbedding,
    Time2Vec,
    embedding,
)
from mobility.methods.baselines.trained.network import CandidateVectors, Network
from mobility.methods.baselines.trained.settings import TransformerSettings
from mobility.methods.baselines.trained.windows import City, Windows

QUADKEY_LEVEL = 25
QUARTER_HOURS = 96
BY_HOUR, BY_USER = 0.7, 0.7  # the rest goes to the weekday, and to the geography's stream


class Rotation(nn.Module):
    """Turns two vectors that lie side by side, each with its real parts before its imaginary ones."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hour, self.weekday = Time2Vec(width // 2), Time2Vec(width // 2)
        self.reach = nn.Parameter(torch.ones(2, width // 2))

    def inverse(self) -> "Rotation":
        other = copy.deepcopy(self)
        other.reach.data.neg_()
        return other

    def forward(self, vectors: Tensor, weekday: Tensor, hour: Tensor) -> Tensor:
        slots, days = (torch.arange(count, device=hour.device) / count for count in (QUARTER_HOURS, 7))
        phases = self.hour(slots) * self.reach[0], self.weekday(days) * self.reach[1]
        by_hour, by_day = (torch.cat([phase.cos(), phase.sin()], -1) for phase in phases)
        turn = functional.embedding((hour * (QUARTER_HOURS / 24)).long(), BY_HOUR * by_hour)
        turn = turn + functional.embedding(weekday, (1 - BY_HOUR) * by_day)
        cos, sin = turn.unflatten(-1, (2, 2, -1)).unbind(-3)
        real, imaginary = vectors.unflatten(-1, (2, 2, -1)).unbind(-2)
        return torch.cat([real * cos - imaginary * sin, real * sin + imaginary * cos], -1).flatten(-2)


class Stream(nn.Module):
    """A Transformer whose inputs are turned by each visit's time, and its output by the target's."""

    def __init__(self, sizes: TransformerSettings) -> None:
        super().__init__()
        width = 2 * sizes.width
        self.by_visit = Rotation(width)
        # At first, then, a visit at the target's own time is turned back to where it was.
        self.by_target = self.by_visit.inverse()
        self.encoder = Encoder(width, sizes)

    def forward(self, first: Tensor, second: Tensor, windows: Windows) -> Tensor:
        asked = windows.asked
        states = self.encoder(self.by_visit(torch.cat([first, second], -1), windows.weekday, windows.hour))
        turned = self.by_target(states[asked], windows.target_weekday[asked], windows.target_hour[asked])
        return torch.cat([turned, second[asked]], -1)


class ROTANNetwork(Network):
    def __init__(self, sizes: TransformerSettings, city: City) -> None:
        super().__init__(city)
        self.width, self.dropout = sizes.width, Dropout(sizes.dropout)
        self.user, self.place = embedding(city.users, sizes.width), embedding(city.places, sizes.width)
        self.geography = QuadkeyEmbedding(city, sizes.width, QUADKEY_LEVEL)
        self.personal, self.spatial = Stream(sizes), Stream(sizes)
        # The two streams' classifiers lie side by side, and are added to a place's own vectors.
        self.places = Classifier(city, 6 * sizes.width, spread=0.02)

    def place_vectors(self, places: Tensor) -> Tensor:
        place, geography = self.place(places), self.geography(places)
        own = torch.cat([place, place, place, geography, geography], -1)
        rows = self.places.rows(places) + functional.pad(own, (self.width, 1))
        return torch.cat([place, geography, rows], -1)

    def forward(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        place, geography = candidates.vectors_of(windows.place, slice(2 * self.width)).chunk(2, -1)
        personal = BY_USER * self.personal(self.user(windows.user), place, windows)
        spatial = (1 - BY_USER) * self.spatial(place, geography, windows)
        states = self.dropout(torch.cat([personal, spatial], -1))
        return Classifier.scores(states, candidates.vectors[:, 2 * self.width :])
