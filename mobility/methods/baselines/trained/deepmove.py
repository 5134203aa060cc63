"""DeepMove (Feng et al., WWW 2018): an LSTM attends over another's reading of earlier days."""

import math

import torch
from torch import Tensor, nn

from mobility.methods.baselines.trained.layers import DAY_SLOTS, Classifier, Dropout, day_slot, embedding
from mobility.methods.baselines.trained.network import CandidateVectors, Network
from mobility.methods.baselines.trained.settings import NetworkSettings
from mobility.methods.baselines.trained.windows import City, Windows

TIME_WIDTH = 10


class DeepMoveNetwork(Network):
    def __init__(self, sizes: NetworkSettings, city: City) -> None:
        super().__init__(city)
        width = sizes.width
        self.places, self.time = Classifier(city, width), embedding(DAY_SLOTS, TIME_WIDTH)
        self.earlier, self.current = (nn.LSTM(width + TIME_WIDTH, width, batch_first=True) for _ in range(2))
        self.merge = nn.Sequential(nn.Linear(2 * width, width), nn.LayerNorm(width))
        self.dropout = Dropout(sizes.dropout)

    def place_vectors(self, places: Tensor) -> Tensor:
        return self.places.rows(places)

    def forward(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        places = candidates.vectors_of(windows.place, slice(-1))
        visits = torch.cat([places, self.time(day_slot(windows))], -1)
        visits = self.dropout(visits * math.sqrt(places.shape[-1]))
        memory, states = self.earlier(visits)[0], self.current(visits)[0]
        columns = windows.asked.any(0)  # a case asks one question, however long its history
        states, day = states[:, columns], windows.day
        # A day can come round twice where the clocks go back, so the order of the visits counts too.
        position = torch.arange(day.shape[1], device=day.device)
        earlier_day = (day[:, None, :] < day[:, columns, None]) & (position < position[columns, None])
        weights = (states @ memory.mT).masked_fill(~earlier_day, -1e9).softmax(-1) * earlier_day
        merged = self.merge(torch.cat([states, weights @ memory], -1)[windows.asked[:, columns]])
        return Classifier.scores(self.dropout(merged), candidates.vectors)
