"""Having a model write the descriptions of cells and polygons."""

from collections.abc import Iterable, Sequence

from mobility.core.errors import CaseError, MobilityError
from mobility.core.progress import Progress, silent
from mobility.core.spelling import option
from mobility.core.wording import one_line
from mobility.datasets import descriptions as written
from mobility.datasets.descriptions import PlaceFacts
from mobility.datasets.model import Description
from mobility.history import Places
from mobility.history.places import facts_of, poi_mix, poi_shares
from mobility.llm import CostEstimate, Model, estimate
from mobility.llm.batch import Asked, ModelBatch
from mobility.llm.conversation import Conversation, Turn
from mobility.llm.functions import LONGEST_TEXT, Function, Text
from mobility.tracing.events import Event, Failed

KINDS_SENT = 8
COST_SAMPLE = 20
_DESCRIBE = Function("describe", "Record the area's description.", (Text("sentence", required=True),))


def unwritten(places: Places, chosen: Iterable[int]) -> list[PlaceFacts]:
    """What a model has yet to describe. An area of which nothing is known is left alone."""
    if places.kind == "checkins":
        raise MobilityError(
            "A venue is described by its category. A model writes only for cells and polygons."
        )
    waiting = (facts_of(places, place) for place in chosen if not places.description(place))
    return [facts for facts in dict.fromkeys(waiting) if any(facts)]


def cost(model: Model, waiting: Sequence[PlaceFacts]) -> CostEstimate:
    if model.is_unnamed:
        raise MobilityError(f"That option applies to a model. Add {option('model')}, or leave it out.")
    sample = waiting[:: len(waiting) // COST_SAMPLE + 1]
    return estimate(model, lambda stand_in: (_ask(stand_in, facts).notes for facts in sample), len(waiting))


def write(model: Model, waiting: Sequence[PlaceFacts], workers: int = 8, progress: Progress = silent) -> int:
    """Store the model's sentences, even if it is stopped part way. Returns how many it failed to write."""
    batch, added, ended = ModelBatch(model, len(waiting)), {}, list[int]()

    def events_of(share: int, position: int) -> tuple[Event, ...]:
        turn = _ask(batch.model, waiting[position])
        if turn.choices:
            sentence = one_line(turn.choices[0].arguments["sentence"], LONGEST_TEXT)
            added[written.key_of(waiting[position])] = Description(sentence, model.name)
        return turn.notes

    def report(asked: list[Asked], status: str) -> None:
        ended.extend(each.position for each in asked)
        progress(status or "Describing places", len(ended), len(waiting))

    try:
        batch.run([range(len(waiting))], workers, events_of, report)
    finally:
        written.update(dict(added))
    return len(waiting) - len(added)


def forget(places: Places, chosen: Iterable[int]) -> None:
    written.update({}, [written.key_of(facts_of(places, place)) for place in chosen])


def _ask(model: Model, facts: PlaceFacts) -> Turn:
    mix = poi_mix(facts)
    total = sum(count for _, count in mix)
    known = {"Name": facts.name, "Part of": facts.area, "Kind": "" if total else facts.category}
    lines = [f"{title}: {one_line(text, 120)}" for title, text in known.items() if text]
    if total:
        lines.append(f"{total:,} points of interest: {poi_shares(mix, KINDS_SENT)}")
    conversation = Conversation(model, "description")
    conversation.tell("\n".join(lines))
    try:
        turn = conversation.ask([_DESCRIBE])
    except CaseError as error:
        return Turn((), (Failed(str(error), error.transient),))
    return Turn((), (*turn.notes, Failed(turn.failure))) if turn.failure else turn
