import pytest

from mobility.core.errors import MobilityError
from mobility.llm import Model
from mobility.llm.variants import built_in, load_variant, save_variant, variant_names
from mobility.methods.registry import METHODS
from mobility.ui.model_picker import purposes_of
from tests.llm.helpers import run


def test_a_saved_variant_is_sent_and_recorded(server):
    save_variant("terse", built_in() | {"llm-mob": "Guess {quickly}, 渋谷."})
    model = Model.from_environment("scripted", prompts="terse")
    save_variant("terse", {"llm-mob": "Edited during the run."}, replace=True)
    run("llm-mob", model)
    assert server.requests[0]["messages"][0]["content"] == "Guess {quickly}, 渋谷."
    recorded = model.provenance()
    assert (recorded["variant"], list(recorded["prompt_edits"])) == ("terse", ["llm-mob"])
    assert recorded["prompts_hash"] != server.model().provenance()["prompts_hash"]


@pytest.mark.parametrize("name", ["default", "", "../up", "Two words", "taken"])
def test_a_name_that_is_unsafe_or_taken_is_refused(name):
    save_variant("taken", {"rerank": "Mine."})
    with pytest.raises(MobilityError, match="variant"):
        save_variant(name, {"rerank": "Rank."})
    assert variant_names() == ["default", "taken"] and load_variant("taken").texts["rerank"] == "Mine."


@pytest.mark.parametrize(("content", "message"), [("{", "damaged"), ('{"version": 9}', "newer")])
def test_a_damaged_or_newer_variant_is_not_overwritten(home, content, message):
    save_variant("mine", {})
    (path,) = (home / "prompts").iterdir()
    path.write_text(content)
    with pytest.raises(MobilityError, match=message):
        save_variant("mine", {}, replace=True)
    assert path.read_text() == content


def test_instructions_that_crowd_out_the_case_are_refused_before_any_run():
    save_variant("long", {"rerank": "Think hard. " * 1000})
    with pytest.raises(MobilityError, match="no room for the case"):
        Model.from_environment("any", prompts="long", context=4096)
    assert Model.from_environment("any", prompts="long", context=32_000)


def test_the_editor_opens_on_the_method_s_own_prompts():
    assert purposes_of(METHODS["tool4poi-plus"]) == ["preferences", "retrieval", "rerank", "decide"]
    assert set(purposes_of(METHODS["agentmove"])) == {"agentmove", "agentmove-areas", "agentmove-world"}
