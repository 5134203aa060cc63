from dataclasses import replace

from mobility.explain.forks import changing, skipping, tools_available
from mobility.tracing.events import ModelCalled, Preferences
from mobility.tracing.forks import Action
from mobility.tracing.steps import first_difference, steps_of
from tests.support.endpoint import endpoint
from tests.support.traces import context_of, funnel_of, station_town, trace_of

TOWN = station_town()
CONTEXT = context_of("tool4poi")


def run(context):
    return trace_of(TOWN, context, "ann", "Fri 18:00")


ORIGINAL = run(CONTEXT)
STEPS = steps_of(ORIGINAL)


def test_skipping_a_filter_saves_what_it_removed():
    fork = run(skipping(CONTEXT, ORIGINAL, STEPS[2]))
    assert "gym1" in set(TOWN.ids(fork.ranking)) - set(TOWN.ids(ORIGINAL.ranking))
    assert first_difference(STEPS, steps_of(fork)) == 2


def test_changed_arguments_are_marked_as_the_users():
    fork = run(changing(CONTEXT, ORIGINAL, STEPS[2], Action("filterByCategories", {"categories": ["Gym"]})))
    assert funnel_of(fork) == [("findPotential", 30), ("filterByCategories", 3)]
    assert [step.by for step in steps_of(fork)] == ["rules", "rules", "user", "rules"]


def test_changed_preferences_steer_the_later_steps():
    fork = run(changing(CONTEXT, ORIGINAL, STEPS[0], Preferences(("Gym",), (), ())))
    assert sorted(TOWN.ids(fork.ranking)) == ["gym1", "gym2", "gym3"]


def test_a_fork_with_no_change_repeats_the_original_from_any_step():
    for context in (CONTEXT, context_of("agentmob")):
        original = run(context)
        assert all(run(changing(context, original, step, None)) == original for step in steps_of(original))


def test_a_tool_already_called_is_not_on_offer():
    assert [tool.name for tool in tools_available(CONTEXT.config, STEPS, 4)] == [
        "sortByDistance",
        "getPOIinfo",
        "finish",
    ]


def test_a_models_earlier_steps_are_replayed_and_not_asked_for_again():
    with endpoint() as server:
        context = context_of("tool4poi", model=server.model(fresh=True))
        original = run(context)
        asked, last = len(server.requests), steps_of(original)[-1]
        with_model = run(changing(context, original, last, None))
        with_rules = run(replace(changing(context, original, last, None), config=CONTEXT.config))
    assert len(server.requests) == asked + 1
    assert with_model.all(ModelCalled)[:-1] == with_rules.all(ModelCalled) == original.all(ModelCalled)[:-1]
    assert steps_of(with_rules)[-1].by == "rules"
