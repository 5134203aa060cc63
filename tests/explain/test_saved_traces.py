import json

import numpy as np
import pytest

from mobility.core.errors import MobilityError
from mobility.core.progress import silent
from mobility.explain.finder import Finder, find_by_running
from mobility.explain.saved_traces import FORMAT, TraceRecord, TraceStore
from mobility.history.case import Query
from mobility.history.settings import Settings
from mobility.llm import Model
from tests.support.cities import at, city
from tests.support.scenes import gym_scene
from tests.support.traces import context_of


def test_a_version_comes_back_whole_for_its_own_case_and_without_the_key():
    plain = context_of("tool4poi").with_config(
        without=frozenset({"rerank"}), settings=Settings(region_length=8)
    )
    asked = plain.with_config(model=Model("m", "http://127.0.0.1:9/v1", "sk-secret"))
    store, trace = TraceStore.of("data", Query("ann", 1)), gym_scene().trace
    store.add("ab12", TraceRecord.of(asked, "no Rerank", "the original"), trace)

    version, kept = store.open("ab12")
    assert (version.model, version.context(plain.config.method), kept) == ("m", plain, trace)
    written = (store.folder / "ab12.jsonl").read_bytes()
    assert b"sk-secret" not in written
    assert not TraceStore.of("other data", Query("ann", 1)).listed()

    head, events = written.splitlines()
    (store.folder / "cd.jsonl").write_bytes(
        json.dumps(json.loads(head) | {"version": FORMAT + 1}).encode() + b"\n" + events
    )
    (store.folder / "ef.jsonl").write_bytes(written[:-40])
    assert list(store.listed()) == ["ab12"]
    for held, why in {"cd": "newer", "ef": "damaged", f"../{store.folder.name}/ab12": "not in this"}.items():
        with pytest.raises(MobilityError, match=why):
            store.open(held)


def test_a_case_is_found_by_its_verdict():
    finder = Finder(city(ann="Mon 08:00 home, Mon 09:00 home, Mon 10:00 gym, Mon 11:00 bar"))

    def found(kind):
        return find_by_running(finder, context_of("last-place"), kind, np.random.default_rng(0), silent)

    assert found("right").query.time == at("Mon 09:00")
    with pytest.raises(MobilityError, match="Wrong fast path"):
        found("wrong_fast_path")
