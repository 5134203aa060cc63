"""Groups of options that several commands take. Each is written once, as a function of its options."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from mobility.core.errors import MobilityError

if TYPE_CHECKING:
    from mobility.llm import Model

Options = dict[str, Any]  # keywords for the API
METHOD_HELP = "Such as tool4poi, agentmob, scorer or markov, or your own: FILE.py:NAME."


@dataclass(frozen=True)
class Group:
    """In an annotation: this parameter is what `read` makes of its own options."""

    read: Callable[..., Any]


def expanded(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command as the parser sees it, with each group's options in place of the group."""
    groups, parameters = {}, []
    for name, parameter in inspect.signature(command).parameters.items():
        marks = getattr(parameter.annotation, "__metadata__", ())
        if group := next((each for each in marks if isinstance(each, Group)), None):
            groups[name] = expanded(group.read)
        found = inspect.signature(groups[name]).parameters.values() if group else [parameter]
        parameters += [each.replace(kind=each.KEYWORD_ONLY) for each in found]

    @wraps(command)
    def run(**given: Any) -> Any:
        for name, read in groups.items():
            given[name] = read(**{each: given.pop(each) for each in inspect.signature(read).parameters})
        return command(**given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _number_or_word(typed: str) -> float | str:
    try:
        return float(typed)
    except ValueError:
        return typed


def _model(
    model: Annotated[
        str | None, Option(help="A model at OPENAI_BASE_URL. Without it, none is called.")
    ] = None,
    mode: Annotated[
        str | None, Option(help="How the model acts: tools, json, or auto (the default).")
    ] = None,
    prompts: Annotated[str | None, Option(help="A saved variant of the prompts.")] = None,
    context: Annotated[
        int | None, Option(help="The model's context in tokens. The default is 32768.")
    ] = None,
    budget: Annotated[int | None, Option(help="Stop, resumably, at this many tokens.")] = None,
    effort: Annotated[str | None, Option(help="A reasoning model's effort, such as low.")] = None,
    timeout: Annotated[float | None, Option(help="Seconds to wait for a reply. The default is 120.")] = None,
    temperature: Annotated[
        Any, Option(parser=_number_or_word, metavar="T", help="0 (the default) to 2, or server for its own.")
    ] = None,
    input_price: Annotated[float | None, Option(help="The price of a million input tokens.")] = None,
    cached_price: Annotated[float | None, Option(help="Of a million that the provider had cached.")] = None,
    output_price: Annotated[float | None, Option(help="Of a million output tokens.")] = None,
    money_budget: Annotated[float | None, Option(help="Stop, resumably, at this cost.")] = None,
) -> "Model | None":
    chosen = {name: value for name, value in locals().items() if value is not None and name != "model"}
    if model is None and chosen:
        flag = next(iter(chosen)).replace("_", "-")
        raise MobilityError(f"--{flag} applies to a model. Add --model, or leave it out.")
    from mobility.llm import Model

    return None if model is None else Model.from_environment(model, **chosen)


ChosenModel = Annotated[Any, Group(_model)]
Fresh = Annotated[bool, Option("--fresh", help="Start anew, and ask the model even where a reply is cached.")]
HideTime = Annotated[
    bool, Option("--hide-time", help="Ask, and fit, as of the second after the user's previous visit.")
]


def _method(
    chosen_model: ChosenModel,
    without: Annotated[list[str] | None, Option(help="Leave out a tool or stage. Repeatable.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter of the method, or a setting. Repeatable."),
    ] = None,
    seed: Annotated[int | None, Option(help="For the model, and a method's parameter named seed.")] = None,
    fresh: Fresh = False,
) -> Options:
    from mobility.methods.options import Typed

    parameters: Options = {}
    for assignment in assignments or ():
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise MobilityError(
                f"--set takes NAME=VALUE, as in --set fast_share=0.8, and not {assignment!r}."
            )
        if parameters.setdefault(name, Typed(value)) != value:
            raise MobilityError(f"--set gives {name} two values. Keep one.")
    return given(model=chosen_model, without=without, parameters=parameters or None, seed=seed, fresh=fresh)


def _cases(
    protocol: Annotated[
        str | None, Option(help="last-visit, chronological, session-end or first-test-point.")
    ] = None,
    cases: Annotated[
        Path | None, Option(help="A CSV of cases: user,time, or ids from `mobility cases`.")
    ] = None,
    limit: Annotated[int | None, Option(help="A seeded sample, the same for every method.")] = None,
    split: Annotated[
        str | None, Option(help="test, or validation: cases from the training split alone.")
    ] = None,
    frozen: Annotated[
        bool, Option("--frozen", help="Stop long-term statistics where training ends.")
    ] = False,
    hide_time: HideTime = False,
) -> Options:
    return given(**locals())


def given(**options: Any) -> Options:
    return {name: value for name, value in options.items() if value is not None and value is not False}


MethodOptions = Annotated[Options, Group(_method)]
CaseOptions = Annotated[Options, Group(_cases)]
