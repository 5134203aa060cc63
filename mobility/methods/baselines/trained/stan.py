"""STAN (Luo et al., WWW 2021): attention between visits, then from each candidate to each visit."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from mobility.methods.baselines.trained.layers import (
    Dropout,
    WeekHour,
    embedding,
    hours_between,
    km_between,
    steps_back,
)
from mobility.methods.baselines.trained.network import CandidateVectors, Network
from mobility.methods.baselines.trained.settings import NetworkSettings
from mobility.methods.baselines.trained.windows import City, Windows


class STANNetwork(Network):
    def __init__(self, sizes: NetworkSettings, city: City) -> None:
        super().__init__(city)
        self.user, self.place = embedding(city.users, sizes.width), embedding(city.places, sizes.width)
        self.time, self.dropout = WeekHour(sizes.width), Dropout(sizes.dropout)
        self.project = nn.Linear(sizes.width, 3 * sizes.width, bias=False)
        # The paper's sums of interpolated vectors come to a slope for time and a slope for distance.
        self.attention_slopes = nn.Parameter(torch.tensor([-0.5, -0.5]))
        self.matching_slopes = nn.Parameter(torch.tensor([-0.05, -0.05]))
        self.position = nn.Parameter(-torch.arange(1.0, sizes.window + 1).log() / 2)

    def place_vectors(self, places: Tensor) -> Tensor:
        return self.place(places)

    def forward(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        visits = self.user(windows.user) + candidates.vectors_of(windows.place)
        visits = visits + self.time(windows.weekday, windows.hour)
        visits = self.dropout(visits * math.sqrt(visits.shape[-1]))
        back, hours = steps_back(windows), hours_between(windows)
        gaps = torch.stack([hours, km_between(windows.km, windows.km)], -1).log1p()
        bias = (gaps @ self.attention_slopes).masked_fill(back < 0, -math.inf)
        attended = functional.scaled_dot_product_attention(*self.project(visits).chunk(3, -1), bias)
        states = self.dropout(visits + attended)

        # Each candidate is matched with each visit, weighted by the visit's position, age and distance.
        columns = windows.asked.any(0)
        weights = self.position[back].masked_fill(back < 0, -math.inf).softmax(-1)[columns]
        per_hour, per_km = self.matching_slopes
        by_time = weights * (1 + per_hour * (hours + windows.wait[..., None])[:, columns].log1p())
        matches = states @ candidates.vectors.T
        km = km_between(windows.km, self.km[candidates.number]).add_(1).log_()
        scores = torch.baddbmm(by_time @ matches, (per_km * weights).expand_as(by_time), matches * km)
        return scores.flatten(0, 1).index_select(0, windows.asked[:, columns].flatten().nonzero()[:, 0])
