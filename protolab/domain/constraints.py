"""Checking field values against the types and ranges that the records declare."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, inspect

from protolab.common.errors import InvalidValueError


def build_record[R: Struct](record_type: type[R], values: Mapping[str, Any]) -> R:
    """Return a validated record. `InvalidValueError` names the field and its value."""
    values = {k: v.item() if isinstance(v, np.generic) else v for k, v in values.items()}
    if unknown := values.keys() - record_type.__struct_fields__:
        raise TypeError(f"{record_type.__name__} has no field {', '.join(sorted(unknown))}.")
    try:
        return msgspec.convert(values, record_type)
    except msgspec.ValidationError as error:
        if not (match := re.search(r" - at `\$\.(\w+)", str(error))):
            raise InvalidValueError(f"{error}.") from error
        name, struct_type = match[1], inspect.type_info(record_type)
        assert isinstance(struct_type, inspect.StructType)
        field_type = next(field.type for field in struct_type.fields if field.name == name)
        raise InvalidValueError(
            f"{name} must be {_describe_type(field_type)}, got {values[name]!r:.60}."
        ) from error


def update_record[R: Struct](record: R, **values: Any) -> R:
    """Return a validated copy of `record` with `values` replaced."""
    return build_record(type(record), msgspec.structs.asdict(record) | values)


def _describe_type(field_type: inspect.Type) -> str:
    match field_type:
        case inspect.Metadata(extra_json_schema={"description": description}):
            return f"an integer {description}" if _is_integer(field_type) else str(description)
        case inspect.UnionType():
            return " or ".join(map(_describe_type, field_type.types))
        case inspect.LiteralType():
            return "one of " + ", ".join(map(repr, field_type.values))
        case inspect.BoolType():
            return "True or False"
        case inspect.NoneType():
            return "None"
    return "a valid " + type(field_type).__name__.removesuffix("Type").lower()


def _is_integer(field_type: inspect.Metadata) -> bool:
    return isinstance(field_type.type, inspect.IntType)
