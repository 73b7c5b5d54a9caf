"""Validation of parameter values. Each function returns the value or raises UsageError."""

from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Literal, get_args

from .errors import UsageError

type Effort = Literal["fast", "default", "best"]

EFFORTS: tuple[Effort, ...] = get_args(Effort.__value__)


def check_integer(name: str, value: object, minimum: int, maximum: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        integer = int(value)
        if integer >= minimum and (maximum is None or integer <= maximum):
            return integer
    bounds = f"of {minimum} or more" if maximum is None else f"from {minimum} to {maximum}"
    raise UsageError(f"{name}={value!r} must be an integer {bounds}")


def check_number(name: str, value: object, minimum: float, maximum: float) -> float:
    if isinstance(value, Real) and minimum <= float(value) <= maximum:
        return float(value)
    raise UsageError(f"{name}={value!r} must be a number from {minimum:g} to {maximum:g}")


def check_choice[Choice: str](name: str, value: Choice, choices: Collection[str]) -> Choice:
    if isinstance(value, str) and value in choices:
        return value
    raise UsageError(f"{name}={value!r} must be one of {', '.join(choices)}")


def check_strings(name: str, value: object) -> list[str]:
    """Accepts one string, or any number of them."""
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if all(isinstance(item, str) for item in values):
        return list(map(str, values))
    raise UsageError(f"{name}={value!r} must be a string or a list of strings")


def check_seed(seed: int) -> int:
    return check_integer("seed", seed, 0)
