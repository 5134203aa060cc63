"""The ranker for a history that is too short for a fit. Its weights were fitted on no real dataset."""

import numpy as np

from mobility.methods.scorer.features.columns import in_play
from mobility.methods.scorer.network import Scaler, ScorerNetwork, Weights

# Set by reasoning and on synthetic cities. Counts enter as logs, so with weights that sum to a little
# over 1, a place's probability is roughly its share of the user's visits in like circumstances.
LINEAR = {
    "recency:visited": 1.0,
    "recency:any count": 0.1,
    "habit:hour*month count": 0.4,
    "habit:hour*weekday count": 0.2,
    "moves:wait*month count": 0.1,
    "moves+habit:wait*hour count": 0.2,
    "moves:lately from here count": 0.1,
    "moves:from here*same wait count": 0.2,
    "stay:last place": -1.2,
    "stay+moves:wait*month odds": 0.4,
    "distance:usual step": 0.1,
    "distance:speed": -1.1,
    "distance:from last": -0.35,
    "distance+recency:month within 1.0 km": 0.15,
    "taste+habit:hour*month of this kind": 0.15,
    "crowd:others today": 0.3,
    "crowd+habit:hours": 0.5,
}
NONE = {"recency:month new": 1.0}
NONE_BIAS = 3.5
SHARPNESS = 1.15


def hand_set_network(
    names: tuple[str, ...], context_names: tuple[str, ...], removed: frozenset[str]
) -> ScorerNetwork:
    def zeros(*shape: int) -> np.ndarray:
        return np.zeros(shape, np.float32)

    def spelled_out(weights: dict[str, float], every: tuple[str, ...]) -> np.ndarray:
        values = zeros(len(every))
        values[[every.index(name) for name in weights]] = list(weights.values())
        return values

    scaler = Scaler(
        centre=zeros(len(names)),
        scale=in_play(names, removed),
        context_centre=zeros(len(context_names)),
        context_scale=in_play(context_names, removed),
        category_row=np.zeros(1, np.int64),
    )
    weights = Weights(
        linear=SHARPNESS * spelled_out(LINEAR, names),
        table=zeros(len(names), 0),
        context=zeros(len(context_names), 0),
        category=zeros(1, 0),
        last_category=zeros(1, 0),
        first_bias=zeros(0),
        second=zeros(0, 0),
        second_bias=zeros(0),
        output=zeros(0),
        none=spelled_out(NONE, context_names),
        none_bias=zeros(1) + NONE_BIAS,
    )
    return ScorerNetwork(scaler, weights)
