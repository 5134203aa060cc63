"""What model runs cost: `python -m benchmarks.models tokens | workers | real NAME [MODE] [METHOD...]`.

`tokens` and `workers` use a scripted server on loopback. `real` calls the model at OPENAI_BASE_URL.
"""

import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from multiprocessing.connection import Connection
from typing import Any

from mobility.datasets.importing import prepare_import
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.runner import run_plan
from mobility.history import Timeline
from mobility.llm import Model
from mobility.methods.config import MethodConfig
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor
from mobility.tracing.events import Failed, Mended, ModelCalled
from mobility.tracing.trace import Trace
from tests.support.endpoint import Http, completion, endpoint, well_behaved
from tests.support.needs import real_data_folder

TOKENIZER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TOKEN_CASES = 100
PROMPT_BASELINES = ("llm-direct", "llm-mob", "agentmove", "trajllm", "urban-residents")
TOOL_PREAMBLE = 80  # tokens, for the words in which a chat template explains tool calls
WORKER_CASES = {1: 40, 16: 640}
DELAY = 0.2
REAL_CASES = 10
REAL_TIMEOUT = 900
REAL_METHODS = {"llm-mob": "nyc", "agentmob": "city_a", "tool4poi": "nyc"}


@cache
def dataset(name: str) -> Timeline:
    folder = real_data_folder()
    if name == "nyc":
        return Timeline(prepare_import(folder / "nyc" / "checkins.csv.gz", name, {}).dataset)
    visits, places = (folder / "yjmob" / f"{name}{part}.csv.gz" for part in ("", "_poi"))
    return Timeline(prepare_import(visits, name, {"places": places}).dataset)


def traces(name: str, config: MethodConfig, limit: int) -> Iterator[Trace]:
    plan = Plan.of(dataset(name), limit=limit)
    predictor = Predictor(plan.context(config), plan.timeline)
    for row in plan.selection.rows.tolist():
        query = case_at(plan.timeline, row)[0]
        yield predictor.trace(query)


def spent(trace: Trace) -> int:
    return sum((call.prompt_tokens or 0) + (call.completion_tokens or 0) for call in trace.all(ModelCalled))


def as_chatml(message: dict[str, Any]) -> str:
    """A message as the chat templates of Qwen and SmolLM lay it out."""
    text = message["content"] or ""
    for call in (each["function"] for each in message.get("tool_calls", ())):
        text += f'<tool_call>\n{{"name": "{call["name"]}", "arguments": {call["arguments"]}}}\n</tool_call>'
    if message["role"] == "tool":
        text = f"<tool_response>\n{text}\n</tool_response>"
    return f"<|im_start|>{message['role']}\n{text}<|im_end|>\n"


def tokens() -> None:
    """Every request is counted whole, with its schemas, as a provider without a prefix cache bills it."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(TOKENIZER)

    def counting(body: dict[str, Any], together: bool) -> Http:
        reply = well_behaved(body, together)
        prompt = "\n".join(("<tools>", *map(json.dumps, body["tools"]), "</tools>"))
        prompt += "".join(map(as_chatml, body["messages"]))
        sent, received = (len(tokenizer.encode(text).ids) for text in (prompt, as_chatml(reply)))
        usage = {"prompt_tokens": sent + TOOL_PREAMBLE, "completion_tokens": received}
        return Http(200, completion(reply, usage=usage))

    print(f"Tokens on {TOKEN_CASES} cases: mean, mean of those that reach the model, most, longest prompt")
    for name, method, label, together in (
        ("city_a", "agentmob", "four tools in one turn", True),
        ("nyc", "agentmob", "four tools in one turn", True),
        ("city_a", "agentmob", "four tools in turn", False),
        *(("nyc", method, "", False) for method in ("tool4poi", *PROMPT_BASELINES)),
    ):
        with endpoint(partial(counting, together=together)) as server:
            done = list(traces(name, configure(method, model=server.model()), TOKEN_CASES))
        costs = [spent(trace) for trace in done]
        longest = max(call.prompt_tokens or 0 for trace in done for call in trace.all(ModelCalled))
        means = f"{sum(costs) / len(costs):7,.0f} {sum(costs) / sum(map(bool, costs)):7,.0f}"
        print(f"{name:7} {method:15} {label:24} {means} {max(costs):7,} {longest:7,}", flush=True)


def serve(pipe: Connection) -> None:
    with endpoint(partial(well_behaved, together=True), DELAY) as server:
        pipe.send(server.url)
        while pipe.recv():
            pipe.send(len(server.requests))


@contextmanager
def remote_server() -> Iterator[Connection]:
    """A server in a process of its own, so that it does not share the client's interpreter lock."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs,))
    process.start()
    try:
        yield ours
    finally:
        ours.send(False)
        process.join()


def workers() -> None:
    with remote_server() as server:
        model = Model("scripted", server.recv())

        def timed(count: int, cases: int, fresh: bool) -> tuple[float, int]:
            """A new run each time, so that only the reply cache can save a request."""
            plan = Plan.of(dataset("city_a"), limit=cases)
            config = configure("agentmob", model=replace(model, fresh=fresh, context=4096 + count + fresh))
            server.send(True)
            before, start = server.recv(), time.perf_counter()
            run_plan(plan, config, workers=count)
            seconds = time.perf_counter() - start
            server.send(True)
            return seconds, server.recv() - before

        timed(2, 2, fresh=True)  # loads the SDK
        rates = {}
        for count, cases in WORKER_CASES.items():
            seconds, requests = timed(count, cases, fresh=True)
            rates[count] = requests / seconds
            print(
                f"{count:2} workers: {cases} cases, {requests} requests, {rates[count]:.1f} requests a second"
            )
        print(f"Speed-up with a {DELAY * 1000:.0f} ms endpoint: {rates[16] / rates[1]:.1f}")
        seconds, requests = timed(16, WORKER_CASES[16], fresh=False)
        print(f"Repeated: {requests} requests, {seconds:.1f} s")


def real_run(method: str, model: Model) -> dict[str, float]:
    """How well a real model keeps to the protocol. AgentMob's fast path is off, so every case reaches it."""
    without = frozenset({"fast-path"} if method == "agentmob" else ())
    done = list(traces(REAL_METHODS[method], configure(method, without=without, model=model), REAL_CASES))
    mends = Counter(each.how for trace in done for each in trace.all(Mended))
    replies = sum(len(trace.all(ModelCalled)) for trace in done)
    steps = replies - mends["asked_again"]
    invalid = mends["asked_again"] + mends["fell_back"]
    return {
        "cases": len(done),
        "failed": sum(bool(trace.first(Failed)) for trace in done),
        "replies": replies,
        "valid as sent": (replies - invalid - mends["repaired"]) / replies,
        "valid after repair": (replies - invalid) / replies,
        "steps that fell back": mends["fell_back"] / steps,
        "tokens a case": sum(map(spent, done)) / len(done),
    }


def real(name: str, mode: str = "auto", *methods: str) -> None:
    model = Model.from_environment(name, mode=mode, timeout=REAL_TIMEOUT)
    for method in methods or REAL_METHODS:
        print(
            method, json.dumps({label: round(value, 3) for label, value in real_run(method, model).items()})
        )


def main(arguments: Sequence[str]) -> None:
    if arguments[:1] == ["real"]:
        real(*arguments[1:])  # in the user's workspace, whose reply cache lets it resume
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ["MOBILITY_HOME"] = home
        for name in arguments or ("tokens", "workers"):
            {"tokens": tokens, "workers": workers}[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
