"""A causal Transformer (Vaswani et al., 2017) over places and their hours."""

from torch import Tensor

from mobility.methods.baselines.trained.layers import DAY_SLOTS, Classifier, Encoder, day_slot, embedding
from mobility.methods.baselines.trained.network import CandidateVectors, Network
from mobility.methods.baselines.trained.settings import TransformerSettings
from mobility.methods.baselines.trained.windows import City, Windows


class TransformerNetwork(Network):
    def __init__(self, sizes: TransformerSettings, city: City) -> None:
        super().__init__(city)
        width = sizes.width
        self.places, self.time = Classifier(city, width), embedding(DAY_SLOTS, width)
        self.encoder = Encoder(width, sizes)

    def place_vectors(self, places: Tensor) -> Tensor:
        return self.places.rows(places)

    def forward(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        visits = candidates.vectors_of(windows.place, slice(-1)) + self.time(day_slot(windows))
        return Classifier.scores(self.encoder(visits)[windows.asked], candidates.vectors)
