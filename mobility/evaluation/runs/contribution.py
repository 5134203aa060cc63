"""What a model adds to an agent: its run against the same agent's under rules, and what that cost."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools
from mobility.core.errors import MobilityError
from mobility.core.table import Column, Table, Value
from mobility.core.wording import counted
from mobility.evaluation.runs.comparison import Comparison, comparison_of, gain_in_words, on_shared_cases
from mobility.evaluation.scoring.intervals import Estimate, clusters_of, estimates, share_bounds
from mobility.evaluation.scoring.metrics import asked_the_model, mean, total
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
        """Why the model cannot be compared with the rules, and what to do. It is empty if it can."""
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
        said = f"{counts}: it won {self.wins:,} and lost {self.losses:,}."
        if self.overruled:
            at_random = f"win {self.chance_wins:.1f} and lose {self.chance_losses:.1f}"
            said += f" As many overrules at random would {at_random}."
        if gain := gain_in_words(self.comparison):
            said += f" {gain}"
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
        run=run,
        asked=int(asked_the_model(cases).sum()),
        fell_back=int((cases["fell_back"] > 0).sum()),
        tokens=None if tokens is None else int(tokens) + run.record.outside_cases[1],
        cost=total(cases["cost"]),
        reasons=int((grounded | unsupported).sum()),
        unsupported_reasons=int(unsupported.sum()),
        grounded_accuracy=grounded_accuracy,
        unsupported_accuracy=unsupported_accuracy,
    )
    rules = run.under_rules if run.done and run.record.model else None
    if not rules:
        return alone

    comparison = comparison_of(run, rules)
    ours, theirs = on_shared_cases([cases, rules.outcomes])
    asked = asked_the_model(ours)
    overruled = int((asked & ~ours["failed"] & (ours["top"] != theirs["top"])).sum())
    share_overruled, rules_ranks = overruled / max(asked.sum(), 1), theirs["rank"][asked]
    wins, losses = comparison.wins["all"]
    return replace(
        alone,
        comparison=comparison,
        overruled=overruled,
        wins=wins,
        losses=losses,
        chance_wins=float(share_overruled * (rules_ranks == 2).sum()),
        chance_losses=float(share_overruled * (rules_ranks == 1).sum()),
    )


_COLUMNS: dict[str | Column, Callable[[Contribution], Value]] = {
    "Asked": lambda added: added.asked,
    "Fell back": lambda added: added.fell_back,
    "Overruled": lambda added: added.overruled,
    "Wins": lambda added: added.wins,
    "Losses": lambda added: added.losses,
    Column("Wins at random", ".1f"): lambda added: added.chance_wins,
    "Acc@1 gain": lambda added: None if added.no_verdict else added.gain.value,
    "Low": lambda added: None if added.no_verdict else added.gain.low,
    "High": lambda added: None if added.no_verdict else added.gain.high,
    "Tokens": lambda added: added.tokens,
    Column("Cost", money): lambda added: added.cost,
    Column("Tokens a net win", ",.0f"): lambda added: added.tokens_per_net_win,
    Column("Cost a net win", money): lambda added: added.cost_per_net_win,
    "With reasons": lambda added: added.reasons,
    "Unsupported": lambda added: added.unsupported_reasons,
    "Acc@1 grounded": lambda added: added.grounded_accuracy.value,
    "Acc@1 unsupported": lambda added: added.unsupported_accuracy.value,
}


def contributions_table(found: Mapping[str, Contribution]) -> Table:
    """A row for each label, and then for the rules. A run with no verdict has counts, and no gain."""
    rows: list[list[Value]] = []
    for label, added in found.items():
        rows.append([label, added.run.done, _accuracy(added.run), *(of(added) for of in _COLUMNS.values())])
    for rules in rules_of(found.values()):
        rows.append([f"{rules.label}, under rules", rules.done, _accuracy(rules), *[None] * len(_COLUMNS)])
    return Table(("Run", "Cases", "Acc@1", *_COLUMNS), rows)


def rules_of(found: Iterable[Contribution]) -> list["Run"]:
    """The runs under rules that these are set against, each once."""
    runs = [each.comparison.second for each in found if each.comparison]
    return list({run.id: run for run in runs}.values())


def _accuracy(run: "Run") -> float | None:
    return mean(run.outcomes["rank"] == 1)


def by_grounding(cases: pd.DataFrame) -> tuple[Bools, Bools]:
    """The cases whose reasons make no unsupported claim, and those where one does. Others had no reason."""
    unsupported = (cases["unsupported_reasons"] > 0).to_numpy()
    return (cases["reasons"] > 0).to_numpy() & ~unsupported, unsupported
