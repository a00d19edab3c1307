"""A node's fields, made from its stage's options."""

from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from lfx.field_typing.range_spec import RangeSpec
from lfx.io import BoolInput, DropdownInput, FloatInput, IntInput, MultilineInput, MultiselectInput, StrInput
from pydantic.fields import FieldInfo

from citewell.langflow.importing import ANY_NUMBER
from citewell.stage import Options, Stage

# A node whose code lacks this line was saved by 0.1.0. It holds that release's defaults, which no one chose.
SAVED_BY = "saved_by = "
_FORMER_DEFAULTS = [("Evidence Ranker", "evidence_tokens", 1000), ("Answer LLM", "quoted_words", 114)]


def options_in(values: Mapping[str, Any], stage: Stage[Any], saved_code: str | None) -> dict[str, Any]:
    """The options that a node sets, among the values of its fields."""
    is_old = saved_code and SAVED_BY not in saved_code
    former = _FORMER_DEFAULTS if is_old else []
    return {
        name: value
        for name, value in values.items()
        if name in stage.options.model_fields and (stage.name, name, value) not in former
    }


def fields_of(options: type[Options]) -> list[Any]:
    return [
        _field(
            field,
            name=name,
            display_name=label_of(name),
            info=field.description,
            value=field.get_default(call_default_factory=True),
            advanced=name not in options.shown,
        )
        for name, field in options.model_fields.items()
    ]


def label_of(name: str) -> str:
    return name.replace("_", " ").title().replace("Url", "URL")


def bounds_of(field: FieldInfo) -> tuple[Any, Any]:
    """The least and the greatest value of a number."""
    least = next(limit.ge for limit in field.metadata if hasattr(limit, "ge"))
    return least, next(limit.le for limit in field.metadata if hasattr(limit, "le"))


def _field(field: FieldInfo, **common: Any) -> Any:
    kind = field.annotation
    if kind is bool:
        return BoolInput(**common)
    if kind in (int, float):
        least, most = bounds_of(field)
        common["info"] += f" From {least:,} to {most:,}."
        if kind is int:
            return IntInput(**common, range_spec=RangeSpec(**ANY_NUMBER, step=1, step_type="int"))
        return FloatInput(**common, range_spec=RangeSpec(**ANY_NUMBER, step=0.05))
    if get_origin(kind) is Literal:
        return DropdownInput(**common, options=list(get_args(kind)))
    if get_origin(kind) is list:
        choices = get_args(get_args(kind)[0])
        return (
            MultiselectInput(**common, options=list(choices)) if choices else StrInput(**common, is_list=True)
        )
    return MultilineInput(**common)
