"""Groups of options that several commands take. Their flags are made from the options' own declarations."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union, get_args, get_origin

from typer import Option

from mobility.core.errors import MobilityError
from mobility.core.spelling import as_flag

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from mobility.llm import Model

Options = dict[str, Any]  # keywords for the API
# These also apply to a method whose own client names its model.
_FOR_ANY_CLIENT = {"budget", "money_budget", "input_price", "cached_price", "output_price"}
_FOR_ANY_CLIENT |= {"max_output", "timeout", "accept_mix", "reword"}
METHOD_HELP = "Such as tool4poi, agentmob, scorer or markov, or your own: FILE.py:NAME."


@dataclass(frozen=True)
class Group:
    """Marks a command's parameter as standing for a group of options, which `read` turns into its value.

    `read` has a flag for each of its parameters. If it takes `**given`, that is those of the `declared`
    options that the user gave. They are looked up late, so that `mobility --help` imports nothing.
    """

    read: Callable[..., Any]
    declared: Callable[[], Mapping[str, "FieldInfo"]] = dict


def expanded(command: Callable[..., Any], declared: Mapping[str, "FieldInfo"] | None = None) -> Any:
    """A copy of the command in which each `Group` parameter has become one flag for each of its options."""
    groups, parameters = {}, list[inspect.Parameter]()
    for name, parameter in inspect.signature(command).parameters.items():
        marks = getattr(parameter.annotation, "__metadata__", ())
        if group := next((each for each in marks if isinstance(each, Group)), None):
            groups[name] = expanded(group.read, group.declared())
            parameters += inspect.signature(groups[name]).parameters.values()
        elif parameter.kind is parameter.VAR_KEYWORD:
            parameters += [_flag(each, option) for each, option in (declared or {}).items()]
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @wraps(command)
    def run(**typed: Any) -> Any:
        for name, read in groups.items():
            typed[name] = read(**{each: typed.pop(each) for each in inspect.signature(read).parameters})
        chosen = given(**{name: typed.pop(name) for name in declared or ()})
        return command(**typed, **chosen)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def given(**options: Any) -> Options:
    """The options that the user gave: neither missing, nor a switch that was left off."""
    return {name: value for name, value in options.items() if value is not None and value is not False}


def _flag(name: str, option: "FieldInfo") -> inspect.Parameter:
    """A declared option's flag. The parser reads a number or a switch, and passes on the rest as text."""
    kinds = [option.annotation]
    if get_origin(option.annotation) in (Union, UnionType):
        kinds = [each for each in get_args(option.annotation) if each is not NoneType]
    kind: Any = kinds[0] if len(kinds) == 1 and kinds[0] in (bool, int, float) else str

    words = option.description or ""
    if type(option.default) in (int, float):
        words += f" The default is {option.default:g}."
    metavar: Any = None
    if get_origin(kinds[0]) is Literal:
        metavar = "|".join(get_args(kinds[0]))
    elif isinstance(option.json_schema_extra, dict):
        metavar = option.json_schema_extra.get("metavar")

    kind, default = (bool, False) if kind is bool else (kind | None, None)
    annotation: Any = Annotated[kind, Option(as_flag(name, None), help=words, metavar=metavar)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _model_options() -> dict[str, "FieldInfo"]:
    from mobility.llm import Model

    # These two are the method's, which passes them on.
    return {name: option for name, option in Model.options().items() if name not in ("fresh", "seed")}


def _model(
    model: Annotated[
        str | None, Option(help="A model at OPENAI_BASE_URL. Without it, none is called.")
    ] = None,
    **chosen: Any,
) -> "Model | None":
    from mobility.llm import Model

    if model is None and (others := [name for name in chosen if name not in _FOR_ANY_CLIENT]):
        raise MobilityError(f"{as_flag(others[0], None)} applies to a model. Add --model, or leave it out.")
    if model is None:
        return Model.unnamed(**chosen) if chosen else None
    return Model.from_environment(model, **chosen)


ChosenModel = Annotated[Any, Group(_model, _model_options)]


def _method_options() -> dict[str, "FieldInfo"]:
    from mobility.core.options import options_of
    from mobility.methods import options

    # The others hold Python objects, so `_method` has flags of its own for them.
    return {name: option for name, option in options_of(options.MethodOptions).items() if option.title}


def _method(
    chosen_model: ChosenModel,
    without: Annotated[list[str] | None, Option(help="Leave out a tool or stage. Repeatable.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter of the method, or a setting. Repeatable."),
    ] = None,
    **others: Any,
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
    return given(model=chosen_model, without=without, parameters=parameters or None, **others)


def _task_options() -> dict[str, "FieldInfo"]:
    from mobility.core.options import options_of
    from mobility.evaluation.task import Task

    return options_of(Task)


def _run_options() -> dict[str, "FieldInfo"]:
    from mobility.core.options import options_of
    from mobility.evaluation.task import RunOptions

    return options_of(RunOptions)


MethodFlags = Annotated[Options, Group(_method, _method_options)]
TaskFlags = Annotated[Options, Group(given, _task_options)]
RunFlags = Annotated[Options, Group(given, _run_options)]
