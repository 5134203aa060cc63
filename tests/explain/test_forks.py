from dataclasses import replace

from mobility import Asker, Tool4Poi
from mobility.explain.forks import ForkPoint, replacements
from mobility.methods.options import configure
from mobility.tracing.events import BadReply, ModelCalled, Preferences
from mobility.tracing.forks import Action
from mobility.tracing.steps import first_difference, steps_of
from tests.support.endpoint import endpoint
from tests.support.traces import context_of, funnel_of, station_town, trace_of

TOWN = station_town()
CONTEXT = context_of("tool4poi")


def run(context):
    return trace_of(TOWN, context, "ann", "Fri 18:00")


def at_step(position, context=CONTEXT, trace=None):
    return ForkPoint(context.config, trace or ORIGINAL, position)


def forked(branch, context=CONTEXT):
    return run(branch.context(context, context.config.model))


ORIGINAL = run(CONTEXT)
STEPS = steps_of(ORIGINAL)


def test_skipping_a_filter_saves_what_it_removed():
    fork = forked(at_step(2).skipping())
    assert "gym1" in set(TOWN.ids(fork.ranking)) - set(TOWN.ids(ORIGINAL.ranking))
    assert first_difference(STEPS, steps_of(fork)) == 2


def test_changed_arguments_are_marked_as_the_users():
    fork = forked(at_step(2).choosing(Action("filterByCategories", {"categories": ["Gym"]})))
    assert funnel_of(fork) == [("findPotential", 30), ("filterByCategories", 3)]
    assert [step.by for step in steps_of(fork)] == ["rules", "rules", "user", "rules"]


def test_changed_preferences_steer_the_later_steps():
    fork = forked(at_step(0).choosing(Preferences(("Gym",), (), ())))
    assert sorted(TOWN.ids(fork.ranking)) == ["gym1", "gym2", "gym3"]


def test_a_fork_with_no_change_repeats_the_original_from_any_step():
    for context in (CONTEXT, context_of("agentmob")):
        original = run(context)
        for position in range(len(steps_of(original))):
            assert forked(at_step(position, context, original).again(), context) == original


def test_a_tool_already_called_is_not_on_offer():
    assert [tool.name for tool in at_step(4).tools()] == [
        "sortByDistance",
        "getPOIinfo",
        "finish",
    ]


def test_a_models_earlier_steps_are_replayed_and_not_asked_for_again():
    with endpoint() as server:
        context = context_of("tool4poi", model=server.model(fresh=True))
        original = run(context)
        asked, last = len(server.requests), at_step(len(steps_of(original)) - 1, context, original)
        with_model = forked(last.again(), context)
        with_rules = run(last.again().context(context, None))
    assert len(server.requests) == asked + 1
    assert with_model.all(ModelCalled)[:-1] == with_rules.all(ModelCalled) == original.all(ModelCalled)[:-1]
    assert steps_of(with_rules)[-1].by == "rules"


def test_a_changed_list_of_names_is_the_same_additions_and_removals_in_every_case():
    kept = STEPS[2].event.arguments["categories"]
    branch = at_step(2).choosing(Action("filterByCategories", {"categories": [*kept[1:], "Gym"]}))
    assert branch.everywhere.parameters == {"filterByCategories.categories": ["+Gym", f"-{kept[0]}"]}
    assert (
        run(replace(CONTEXT, config=branch.everywhere.of(CONTEXT.config))).ranking == forked(branch).ranking
    )
    assert not at_step(2).choosing(Action("sortByDistance")).everywhere


def test_an_edit_of_a_prompt_is_kept_as_the_sentences_that_changed():
    assert replacements("Be bold. Seen: P1", "Be careful. Seen: P1") == {"Be bold.": "Be careful."}
    assert replacements("Be bold. Seen: P1", "Be bold. Be brief. Seen: P1") == {
        "Be bold.": "Be bold. Be brief."
    }
    assert replacements("Go. Go. Stop.", "Go. Run. Stop.") == {" Go.": " Run."}


class DraftAndCritic:
    prompts = {"draft": "Predict.", "critic": "Improve."}  # noqa: RUF012
    tools = Tool4Poi.tools[-1:]

    def rank(self, case, model):
        ask = Asker(case, model)
        ask.ranking("draft", ask.words.history(20), tools=self.tools)
        return ask.ranking("critic", ask.words.history(5))


def test_a_skipped_question_leaves_none_of_its_replies_for_the_next():
    with endpoint() as server:
        config = configure(DraftAndCritic, model=server.model(), in_process=True)
        context = replace(CONTEXT, config=config)
        original = run(context)
        titles = [step.title for step in steps_of(original)]
        assert titles[1:] == ["Draft", "Critic"]
        fork = forked(at_step(1, context, original).skipping(), context)
    [call] = fork.all(ModelCalled)
    assert "Improve." in call.prompt and not fork.all(BadReply)


def test_an_agents_reply_or_prompt_can_be_changed_at_its_step():
    with endpoint() as server:
        context = context_of("tool4poi", model=server.model())
        original = run(context)
        last, asked = at_step(len(steps_of(original)) - 1, context, original), len(server.requests)
        replied = forked(last.replying('answer({"ranking": ["P2"]})'), context)
        assert replied.ranking[0] == original.ranking[1] and len(server.requests) == asked
        forked(last.rewording(last.prompts() | {"Instructions": "Guess."}), context)
    assert [body["messages"][0]["content"] for body in server.requests[asked:]] == ["Guess."]
