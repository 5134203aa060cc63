"""STGCN (Zhao et al., AAAI 2019): an LSTM with coupled gates for the time and distance between visits."""

import math

import torch
from torch import Tensor, nn

from mobility.methods.baselines.trained.layers import Classifier, Dropout
from mobility.methods.baselines.trained.network import CandidateVectors, Network
from mobility.methods.baselines.trained.settings import NetworkSettings
from mobility.methods.baselines.trained.windows import City, Windows


class STGCNNetwork(Network):
    def __init__(self, sizes: NetworkSettings, city: City) -> None:
        super().__init__(city)
        width = sizes.width
        self.places, self.dropout = Classifier(city, width), Dropout(sizes.dropout)
        self.from_place = nn.Linear(width, 7 * width)
        self.from_state = nn.Linear(width, 3 * width, bias=False)
        self.intervals = nn.Parameter(torch.rand(2, 2, width))  # short or long term, and time or distance
        self.to_output = nn.Linear(2, width, bias=False)
        self.norm = nn.LayerNorm(width)

    def place_vectors(self, places: Tensor) -> Tensor:
        return self.places.rows(places)

    def forward(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        visits = self.dropout(candidates.vectors_of(windows.place)[..., :-1])
        width = visits.shape[-1]
        # Both run from the previous visit. The distance to the next would give the answer away.
        hours = windows.elapsed.diff(dim=1, prepend=windows.elapsed[:, :1])
        km = windows.km.diff(dim=1, prepend=windows.km[:, :1]).norm(dim=-1)
        gaps = torch.stack([hours, km], -1).log1p()
        from_place = self.from_place(visits * math.sqrt(width))
        usual, output, timed = from_place.split([2 * width, width, 4 * width], -1)
        # The short-term gates can only close as a gap grows, so their weights are kept negative.
        weights = torch.stack([-self.intervals[0].abs(), self.intervals[1]])
        gates = (timed.unflatten(-1, (2, 2, -1)) + (gaps[:, :, None, :, None] * weights).sigmoid()).sigmoid()
        short, long = torch.mul(*gates.unbind(3)).unbind(2)
        inputs = torch.cat([usual, output + self.to_output(gaps)], -1)

        state = cell = torch.zeros_like(visits[:, 0])
        states = []
        for given, now, later in zip(inputs.unbind(1), short.unbind(1), long.unbind(1), strict=True):
            admit, proposal, emit = (given + self.from_state(state)).chunk(3, -1)
            admit, proposal = admit.sigmoid(), proposal.tanh()
            state = emit.sigmoid() * cell.lerp(proposal, admit * now).tanh()
            cell = cell.lerp(later * proposal, admit)
            states.append(state)
        asked = self.norm(torch.stack(states, 1)[windows.asked])
        return Classifier.scores(self.dropout(asked), candidates.vectors)
