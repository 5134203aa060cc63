"""One prediction, as the command line and the Python API give it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from mobility.core.arrays import Ranking
from mobility.explain.finder import Finder, Target
from mobility.explain.scene import Scene, build_scene
from mobility.history.frames import place_frame
from mobility.methods.config import MethodConfig
from mobility.tracing.events import (
    Answered,
    BadReply,
    Gated,
    ModelCalled,
    Preferences,
    Ranked,
    Started,
    ToolCalled,
    say,
)
from mobility.tracing.grounding import checked_reasons
from mobility.tracing.trace import Trace


@dataclass(frozen=True, repr=False)
class Prediction:
    """One method's answer to one case. A notebook shows it as a map that steps through the decision.

    Attributes:
        finder: The dataset.
        target: The question, and its truth.
        config: The method, with its options.
        trace: Every event on the way to the answer.
    """

    finder: Finder
    target: Target
    config: MethodConfig
    trace: Trace

    def __repr__(self) -> str:
        return f"<Prediction by {self.config.name}: {self.ranking[:3]}, truth {self.truth!r}>"

    @property
    def ranking(self) -> list[str]:
        """Place ids, best first."""
        return self._ids(self.trace.ranking)

    @property
    def places(self) -> pd.DataFrame:
        """The ranking, indexed by `rank` from 1: `place`, `name`, `category`, `lat`, `lon` and `is_truth`.

        A method that gives probabilities adds `probability`.
        """
        answer = self.trace.first(Answered) or Answered(())
        known = self.finder.timeline.before(self.target.query.time).places
        ranked = place_frame(known).take(list(answer.ranking))
        ranked["is_truth"] = ranked.index == self.target.truth
        if answer.probabilities is not None:
            ranked["probability"] = list(answer.probabilities)
        return ranked.set_axis(pd.RangeIndex(1, len(ranked) + 1, name="rank"))

    @property
    def truth(self) -> str | None:
        """The id of the place that was visited, or None at a moment with no recorded visit."""
        return None if self.target.truth is None else self.finder.dataset.place_ids[self.target.truth]

    @property
    def other_truths(self) -> list[str]:
        """The ids of any other places that the user visited at the very same time."""
        places = dict.fromkeys(self.finder.truths(self.target.query))
        return self._ids(tuple(place for place in places if place != self.target.truth))

    @cached_property
    def scene(self) -> Scene:
        """The case made ready to show: its `steps`, `places` and `verdict`.

        A step has a `title`, the counts of candidates `before` and `after` it, and a `text`, which
        `scene.say` puts into words. The verdict has a `kind`, a `sentence`, and the `step` at fault, from 0.
        """
        return build_scene(self.finder, self.target, self.config, self.trace)

    def summary(self) -> dict[str, Any]:
        """The prediction and its audit trail as one JSON value, with places as their ids."""
        trace, iso, outcome = self.trace, self.finder.clock.iso, self.scene.verdict
        answer, started = trace.first(Answered) or Answered(()), trace.first(Started)
        gate, liked = trace.first(Gated), trace.first(Preferences)
        written: dict[str, Any] = {
            "user": self.target.query.user,
            "time": iso(self.target.query.time),
            "method": self.config.name,
            "model": trace.model,
            "hide_time": trace.time_hidden,
            "synthetic": self.finder.dataset.info.synthetic,
            "outside_files": list(answer.outside_files),
            "ranking": self.ranking,
            "truth": self.truth,
            "verdict": outcome and outcome.kind,
            "history": started and {"from": iso(started.history_start), "to": iso(started.history_end)},
            "fast_path": gate and gate.fired,
            "preferences": liked and asdict(liked),
            "steps": [self._call(call) for call in trace.all(ToolCalled)],
            "stages": {
                each.stage: {"ranking": self._ids(each.ranking), "by": each.by, "reason": each.reason}
                for each in trace.all(Ranked)
            },
            "model_calls": [asdict(call) for call in trace.all(ModelCalled)],
            "mended": [asdict(bad_reply) for bad_reply in trace.all(BadReply)],
            "unsupported_claims": [
                {
                    "reason": each.text,
                    "claim": each.words(claim),
                    "kind": claim.kind,
                    "finding": claim.finding,
                }
                for each in dict.fromkeys(checked_reasons(trace).values())
                for claim in each.unsupported
            ],
        }
        if answer.probabilities is not None:
            written["probabilities"] = list(answer.probabilities)
        if answer.new_places is not None:
            written["new_places"] = self._ids(answer.new_places)
        return written

    def _call(self, call: ToolCalled) -> dict[str, Any]:
        arguments = {
            name: self._ids(given) if call.kinds.get(name) == "place" else given
            for name, given in call.arguments.items()
        }
        return {
            "tool": call.tool,
            "candidates_before": call.candidates_before,
            "candidates_after": call.candidates_after,
            "arguments": arguments,
            "result": say(call.evidence.text, self.scene.name),
            "by": call.by,
            "reason": call.reason,
        }

    def _ids(self, places: Ranking) -> list[str]:
        return [self.finder.dataset.place_ids[place] for place in places]
