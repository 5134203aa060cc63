"""PRME-G (Feng et al., IJCAI 2015): places near the user in one space, and near the last place in another."""

import torch
from torch import Tensor

from mobility.methods.baselines.trained.layers import Dropout, embedding, km_between
from mobility.methods.baselines.trained.network import CandidateVectors, Network, pairwise_loss
from mobility.methods.baselines.trained.settings import PRMESettings
from mobility.methods.baselines.trained.windows import City, Windows

LONG_GAP_HOURS = 6


class PRMENetwork(Network):
    def __init__(self, sizes: PRMESettings, city: City) -> None:
        super().__init__(city)
        self.user, self.place = embedding(city.users, sizes.width), embedding(city.places, 2 * sizes.width)
        self.preference, self.dropout = sizes.preference, Dropout(sizes.dropout)

    def place_vectors(self, places: Tensor) -> Tensor:
        return self.place(places)

    def forward(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        asked = windows.asked
        soon = (windows.wait[asked] <= LONG_GAP_HOURS)[:, None]
        last = candidates.vectors_of(windows.place[asked]).chunk(2, -1)[1]
        origin = self.dropout(torch.cat([self.user(windows.user[asked]), last], -1))
        share = torch.where(soon, self.preference, 1.0).expand_as(last)
        weights = torch.cat([share, 1 - share], -1)
        # The weighted squared distance, multiplied out so that it is one product of matrices.
        places = torch.cat([candidates.vectors, candidates.vectors.square()], -1)
        own = (weights * origin.square()).sum(-1, keepdim=True)
        distance = torch.addmm(own, torch.cat([-2 * weights * origin, weights], -1), places.T)
        km = km_between(windows.km[asked], self.km[candidates.number])
        return distance * -(1 + km * soon).sqrt().sqrt()

    def loss(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        return pairwise_loss(self(windows, candidates), windows, candidates)
