"""What model runs cost: `python -m benchmarks.models tokens | workers | cpu | real NAME [MODE] [METHOD...]`.

`real` calls the model at OPENAI_BASE_URL. The others use a scripted server on loopback.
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
from mobility.tracing.events import BadReply, Failed, ModelCalled
from mobility.tracing.trace import Trace
from tests.support.endpoint import Http, completion, endpoint, well_behaved
from tests.support.needs import real_data_folder

TOKENIZER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TOKEN_CASES = 100
PROMPT_BASELINES = ("llm-direct", "llm-mob", "agentmove", "trajllm", "urban-residents")
TOOL_PREAMBLE = 80  # tokens, for the words in which a chat template explains tool calls
WORKER_CASES = {1: 8, 64: 1280}
CPU_CASES = (20, 1020)
DELAY = 1.0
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
        *(("nyc", method, "", False) for method in ("tool4poi", "tool4poi-plus", *PROMPT_BASELINES)),
        ("city_a", "agentmob-plus", "", False),
    ):
        with endpoint(partial(counting, together=together)) as server:
            done = list(traces(name, configure(method, model=server.model()), TOKEN_CASES))
        costs = [spent(trace) for trace in done]
        longest = max(call.prompt_tokens or 0 for trace in done for call in trace.all(ModelCalled))
        means = f"{sum(costs) / len(costs):7,.0f} {sum(costs) / sum(map(bool, costs)):7,.0f}"
        print(f"{name:7} {method:15} {label:24} {means} {max(costs):7,} {longest:7,}", flush=True)


def serve(pipe: Connection, delay: float) -> None:
    def script(body: dict[str, Any]) -> Http:
        named = {"id": "1", "object": "chat.completion", "created": 0, "model": "scripted"}
        usage = {"prompt_tokens": 900, "completion_tokens": 30, "total_tokens": 930}
        return Http(200, completion(well_behaved(body), usage=usage, **named))

    with endpoint(script, delay) as server:
        pipe.send(server.url)
        pipe.recv()


@contextmanager
def remote_server(delay: float) -> Iterator[str]:
    """The address of a server in a process of its own, whose work is not counted as the client's."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs, delay))
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        process.join()


def evaluate(method: Any, address: str, cases: int, workers: int) -> None:
    plan = Plan.of(dataset("nyc"), protocol="chronological", limit=cases)
    run_plan(plan, configure(method, model=Model("scripted", address, fresh=True)), workers=workers)


def workers() -> None:
    rates = {}
    with remote_server(DELAY) as address:
        evaluate("llm-mob", address, 1, 1)
        for count, cases in WORKER_CASES.items():
            began = time.perf_counter()
            evaluate("llm-mob", address, cases, count)
            rates[count] = cases / (time.perf_counter() - began)
            print(f"{count:2} workers: {rates[count]:.2f} cases a second")
    print(f"Speed-up on a server that takes {DELAY:g} s: {max(rates.values()) / rates[1]:.1f}")


@cache
def client_of(address: str) -> Any:
    from openai import OpenAI

    return OpenAI(base_url=address, api_key="none")


def question(about: object) -> list[dict[str, str]]:
    """About as long as one of LLM-Mob's prompts."""
    return [{"role": "user", "content": f"{about} {'09:00 Mon P1; ' * 100}"}]


def own_client(case: Any, model: Model) -> list[int]:
    client_of(model.endpoint).chat.completions.create(model=model.name, messages=question(case.query))
    return [case.last_place]


def bare_client(address: str, cases: int) -> None:
    for number in range(cases):
        client_of(address).chat.completions.create(model="scripted", messages=question(number))


def inspect_ai(address: str, cases: int) -> None:
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import includes

    os.environ["LOCAL_API_KEY"] = "none"
    task = Task(
        [Sample(question(number)[0]["content"], target="OK") for number in range(cases)], scorer=includes()
    )
    logs = os.environ["MOBILITY_HOME"]
    [log] = eval(task, "openai-api/local/scripted", address, display="none", log_dir=logs, max_connections=8)
    assert log.status == "success"


def cpu() -> None:
    """The CPU that one more case of one request takes, here and in any workers. Needs `inspect-ai`."""
    with remote_server(0) as address:
        contenders = {
            "the bare openai client": partial(bare_client, address),
            "llm-mob": partial(evaluate, "llm-mob", address, workers=8),
            "a method's own client": partial(evaluate, f"{__file__}:own_client", address, workers=2),
            "Inspect AI": partial(inspect_ai, address),
        }
        for name, run in contenders.items():
            seconds = []
            for cases in (CPU_CASES[0], *CPU_CASES):  # the first pays for imports
                began = sum(os.times()[:4])
                run(cases)
                seconds.append(sum(os.times()[:4]) - began)
            each = (seconds[2] - seconds[1]) / (CPU_CASES[1] - CPU_CASES[0])
            print(f"{name}: {1000 * each:.1f} ms", flush=True)


def real_run(method: str, model: Model) -> dict[str, float]:
    """How well a real model keeps to the protocol. AgentMob's fast path is off, so every case reaches it."""
    without = frozenset({"fast-path"} if method == "agentmob" else ())
    done = list(traces(REAL_METHODS[method], configure(method, without=without, model=model), REAL_CASES))
    mends = Counter(each.how for trace in done for each in trace.all(BadReply))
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
            {"tokens": tokens, "workers": workers, "cpu": cpu}[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
