"""The one exception, and checks of scalar arguments, which ctypes would truncate in silence."""

import math
import operator
from collections.abc import Mapping
from typing import SupportsFloat, SupportsIndex


class Error(Exception):
    """Any failure of Kernweld's. The message gives the bad value and the rule."""

    __module__ = "kernweld"


def integer(name: str, value: SupportsIndex, bits: int = 64, *, signed: bool = True) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise Error(f"{name} is {value!r}, but must be an integer") from None
    if number.bit_length() > bits - signed:
        raise Error(f"{name} is {number}, which does not fit in {bits} bits")
    if number < 0 and not signed:
        raise Error(f"{name} is {number}, but must be at least 0")
    return number


def real(name: str, value: SupportsFloat) -> float:
    try:
        if not math.isnan(value):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise Error(f"{name} is {value!r}, but must be a number")


def c_text(name: str, value: str) -> bytes:
    if not isinstance(value, str):
        raise Error(f"{name} is {value!r}, but must be text")
    try:
        if "\0" not in value:
            return value.encode()
        position = value.index("\0")
    except UnicodeEncodeError as error:
        position = error.start
    raise Error(f"{name} has {value[position]!r} at position {position + 1}, which is not text")


def choice(name: str, value: str, codes: Mapping[str, int]) -> int:
    if not isinstance(value, str) or value not in codes:
        raise Error(f"{name} is {value!r}, but must be one of {', '.join(codes)}")
    return codes[value]
