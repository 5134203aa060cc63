"""What a model adds to an agent: its run against the same agent's under rules, and what that cost."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools
from mobility.core.errors import MobilityError
from mobility.core.table import Column, Table
from mobility.core.wording import counted
from mobility.evaluation.runs.comparison import Comparison, comparison_of, on_shared_cases
from mobility.evaluation.scoring.intervals import Estimate, clusters_of, estimates, share_bounds
from mobility.evaluation.scoring.metrics import mean, total
from mobility.llm.prices import money

if TYPE_CHECKING:
    from mobility.evaluation.runs.run import Run


@dataclass(frozen=True)
class Contribution:
    """What a model added to a run. Counts are of cases, and some are None without the rules' run.

    Attributes:
        run: The run with the model.
        asked: Put to the model.
        fell_back: With a step that the rules took in its place.
        tokens, cost: In all. None where the endpoint left a call uncounted, and for `cost` with no prices.
        reasons, unsupported_reasons: With a reason, and with one that claims what had not been sent.
        grounded_accuracy, unsupported_accuracy: Acc@1 where no reason is unsupported, and where one is.
        comparison: The model's run minus the rules', in every stratum.
        overruled: Asked, and answered with another place first than the rules'.
        chance_wins, chance_losses: Those expected if the rules' second choice were put first in as many of
            the asked cases, drawn at random.
        wins, losses: Right at rank 1 only with the model, and only under rules. A failed case can be a loss.
    """

    run: "Run"
    asked: int
    fell_back: int
    tokens: int | None
    cost: float | None
    reasons: int
    unsupported_reasons: int
    grounded_accuracy: Estimate
    unsupported_accuracy: Estimate
    comparison: Comparison | None = None
    overruled: int | None = None
    wins: int | None = None
    losses: int | None = None
    chance_wins: float | None = None
    chance_losses: float | None = None

    @property
    def gain(self) -> Estimate:
        """The gain in Acc@1 over all the cases, with its 95% interval."""
        return self.comparison.differences["all"]["acc@1"] if self.comparison else Estimate(0)

    @property
    def no_verdict(self) -> str:
        """Where too many cases are impaired for any gain to be the model's: the cause and the remedy."""
        return self.comparison.withheld.get("all", "") if self.comparison else ""

    @property
    def beyond_noise(self) -> bool:
        """Whether the gain is more than noise."""
        return bool(self.comparison and self.comparison.beyond_noise["all"]["acc@1"])

    @property
    def tokens_per_net_win(self) -> float | None:
        """The run's tokens over wins less losses. None with no net win, or no verdict."""
        return self._per_net_win(self.tokens)

    @property
    def cost_per_net_win(self) -> float | None:
        """The same in money."""
        return self._per_net_win(self.cost)

    def _per_net_win(self, spent: float | None) -> float | None:
        net = (self.wins or 0) - (self.losses or 0)
        return spent / net if spent is not None and net > 0 and not self.no_verdict else None

    def sentence(self) -> str:
        """What the model added, in words."""
        if self.run.outcomes["model_calls"].isna().any():
            return "The method was never seen to call the model."
        asked = f"The model was asked in {self.asked:,} of {counted(self.run.done, 'case')}"
        if not self.comparison:
            missing = " Its run under rules is missing: evaluate it with no model."
            return f"{asked}.{missing if self.run.record.rules_run else ''}"
        counts = f"{asked}, and overruled the rules in {self.overruled:,}"
        if self.no_verdict:
            return f"{counts}. {self.no_verdict}"
        _, gain, low, high = self.gain
        said = f"{counts}: it won {self.wins:,} and lost {self.losses:,}."
        if self.overruled:
            at_random = f"win {self.chance_wins:.1f} and lose {self.chance_losses:.1f}"
            said += f" As many overrules at random would {at_random}."
        if gain and low is not None and high is not None:
            judgement = "is more than noise" if self.beyond_noise else "could be noise"
            bounds = f"95% interval {100 * low + 0:.1f} to {100 * high + 0:.1f}"
            said += f" That is {100 * gain:+.1f} points of Acc@1 ({bounds}), which {judgement}."
        if tokens := self.tokens_per_net_win:
            cost = "" if self.cost_per_net_win is None else f", costing {money(self.cost_per_net_win)}"
            said += f" Each net win took {tokens:,.0f} tokens{cost}."
        return said

    def reasons_sentence(self) -> str:
        """Whether its reasons hold, in words."""
        if not self.reasons:
            return "It gave no reasons."
        gave = f"It gave reasons in {counted(self.reasons, 'case')}"
        if not self.unsupported_reasons:
            return f"{gave}, and no unsupported claim was found in them."
        share = self.unsupported_reasons / self.reasons
        return f"{gave}, and in {self.unsupported_reasons:,} ({share:.1%}) claimed what it had not been sent."

    def summary(self) -> dict[str, Any]:
        """The counts, as one JSON value."""
        counts = ("asked", "fell_back", "overruled", "wins", "losses", "reasons", "unsupported_reasons")
        return {name: getattr(self, name) for name in counts}

    def details(self) -> dict[str, Any]:
        """The gain, and what it took, as one JSON value."""
        _, gain, low, high = self.gain
        return {
            "rules_run": self.comparison.second.id if self.comparison else None,
            "acc@1": {"delta": gain, "low": low, "high": high, "beyond_noise": self.beyond_noise},
            "no_verdict": self.no_verdict or None,
            "at_random": {"wins": self.chance_wins, "losses": self.chance_losses},
            "tokens_per_net_win": self.tokens_per_net_win,
            "cost_per_net_win": self.cost_per_net_win,
            "acc@1_grounded": self.grounded_accuracy._asdict(),
            "acc@1_unsupported": self.unsupported_accuracy._asdict(),
            "sentence": self.sentence(),
        }


def contribution_of(run: "Run") -> Contribution:
    """What the model added in a run, against the same agent under rules."""
    if not run.used_a_model:
        raise MobilityError(f"The run {run.id} had no model. Name one that was evaluated with a model.")
    cases = run.outcomes
    grounded, unsupported = by_grounding(cases)
    right = (cases["rank"] == 1).to_numpy(float)
    sides = [np.where(among, right, np.nan) for among in (grounded, unsupported)]
    grounded_accuracy, unsupported_accuracy = map(share_bounds, estimates(clusters_of(cases)[0], sides))
    tokens = total(cases["tokens"])
    alone = Contribution(
        run,
        int(_asked(cases).sum()),
        int((cases["fell_back"] > 0).sum()),
        None if tokens is None else int(tokens) + run.record.outside_cases[1],
        total(cases["cost"]),
        int((grounded | unsupported).sum()),
        int(unsupported.sum()),
        grounded_accuracy,
        unsupported_accuracy,
    )
    if not run.done or not run.record.model or not (rules := run.under_rules):
        return alone
    comparison, (ours, theirs) = comparison_of(run, rules), on_shared_cases([cases, rules.outcomes])
    overruled = _asked(ours) & (~ours["failed"] & (ours["top"] != theirs["top"])).to_numpy()
    wins, losses = comparison.wins["all"]
    ranks, share = theirs["rank"][_asked(ours)], overruled.sum() / max(_asked(ours).sum(), 1)
    return replace(
        alone,
        comparison=comparison,
        overruled=int(overruled.sum()),
        wins=wins,
        losses=losses,
        chance_wins=float(share * (ranks == 2).sum()),
        chance_losses=float(share * (ranks == 1).sum()),
    )


def contributions_table(found: Mapping[str, Contribution]) -> Table:
    """A row for each label, and then for the rules. A run with no verdict has counts, and no gain."""
    rows: list[tuple[Any, ...]] = [
        (
            label,
            *(each.run.done, _accuracy(each.run), each.asked, each.fell_back, each.overruled),
            *(each.wins, each.losses, each.chance_wins),
            *((None,) * 3 if each.no_verdict else each.gain[1:]),
            *(each.tokens, each.cost, each.tokens_per_net_win, each.cost_per_net_win),
            *(each.reasons, each.unsupported_reasons),
            *(each.grounded_accuracy.value, each.unsupported_accuracy.value),
        )
        for label, each in found.items()
    ]
    at_random = Column("Wins at random", ".1f")
    counts = ("Cases", "Acc@1", "Asked", "Fell back", "Overruled", "Wins", "Losses", at_random)
    gain = ("Acc@1 gain", "Low", "High")
    costs = (
        "Tokens",
        Column("Cost", money),
        Column("Tokens a net win", ",.0f"),
        Column("Cost a net win", money),
    )
    reasons = ("With reasons", "Unsupported", "Acc@1 grounded", "Acc@1 unsupported")
    columns = ("Run", *counts, *gain, *costs, *reasons)
    for rules in rules_of(found.values()):
        rows.append(
            (f"{rules.label}, under rules", rules.done, _accuracy(rules), *[None] * (len(columns) - 3))
        )
    return Table(columns, rows)


def rules_of(found: Iterable[Contribution]) -> list["Run"]:
    """The runs under rules that these are set against, each once."""
    return list(
        {each.comparison.second.id: each.comparison.second for each in found if each.comparison}.values()
    )


def _accuracy(run: "Run") -> float | None:
    return mean(run.outcomes["rank"] == 1)


def by_grounding(cases: pd.DataFrame) -> tuple[Bools, Bools]:
    """The cases whose reasons make no unsupported claim, and those where one does. Others had no reason."""
    unsupported = (cases["unsupported_reasons"] > 0).to_numpy()
    return (cases["reasons"] > 0).to_numpy() & ~unsupported, unsupported


def _asked(cases: pd.DataFrame) -> Bools:
    """A request that failed, or that could not be made to fit, leaves no call in the trace."""
    tried = (cases["fell_back"] > 0) | (cases["verdict"] == "model_failed")
    return ((cases["model_calls"] > 0) | tried).to_numpy()
