"""Sizes, durations, shares and counts as people write them, read as the command line reads them."""

import contextlib
import math
import numbers
import re
from datetime import timedelta
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from ._errors import BadRequestError

Size: TypeAlias = int | float | str
Duration: TypeAlias = float | str | timedelta
Share: TypeAlias = float | str | Fraction

MAX_UINT32 = 2**32 - 1
MAX_INT64 = 2**63 - 1

_NUMBER = r"([0-9]{1,19}(?:\.[0-9]{0,19})?|\.[0-9]{1,19})\s*"
_SIZE = re.compile(rf"{_NUMBER}(?:([kmgtp])(i|ib|b)?|b)?")
_SHARE = re.compile(rf"{_NUMBER}(?:(%)|/\s*{_NUMBER})?")
_UNITS = {
    "ns": 1e-9,
    "us": 1e-6,
    "ms": 1e-3,
    "s sec secs second seconds": 1,
    "m min mins minute minutes": 60,
    "h hr hrs hour hours": 3600,
    "d day days": 86400,
    "w week weeks": 7 * 86400,
}
_SECONDS = {word: count for words, count in _UNITS.items() for word in words.split()}
_SPAN = re.compile(rf"{_NUMBER}({'|'.join(_SECONDS)})(?![a-z])\s*")


def is_integer(value: object) -> bool:
    """Whether it is one of Python's or NumPy's integers. A bool is not."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64)


def _real(value: object) -> float:
    """NaN for anything but a number."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool | np.timedelta64):
        with contextlib.suppress(OverflowError):
            return float(value)
    return math.nan


def integer(value: object, what: str, least: int = 0, most: int = MAX_UINT32) -> int:
    if is_integer(value) and least <= (number := int(value)) <= most:  # type: ignore[call-overload]
        return int(number)
    raise BadRequestError(f"{what} is a whole number from {least} to {most}, not {value!r}")


def size_in_bytes(size: Size) -> int:
    """Reads bytes, "2G", "2 GiB" or "1.5GB". "G" and "GiB" are powers of 1,024; "GB" of 1,000."""
    count: float | Fraction = _real(size)
    if isinstance(size, str) and (match := _SIZE.fullmatch(size.strip().lower())):
        number, prefix, suffix = match.groups()
        power = "kmgtp".index(prefix) + 1 if prefix else 0
        count = Fraction(number) * (1000 if suffix == "b" else 1024) ** power
    if not count >= 0:
        raise BadRequestError(f"{size!r} is not a size; write one like '512MiB' or '2GiB'")
    if count > MAX_INT64:
        raise BadRequestError(f"{size!r} is too large; a size must be under 8 EiB")
    return int(count)


def seconds(duration: Duration) -> float:
    """Reads seconds, which may be infinite, a timedelta, "30s", "1.5h", "1h 30m" or "2d"."""
    count = duration.total_seconds() if isinstance(duration, timedelta) else _real(duration)
    if isinstance(duration, str):
        text = duration.strip().lower()
        if re.fullmatch(_NUMBER, text):
            count = float(text)
        elif re.fullmatch(f"(?:{_SPAN.pattern})+", text):
            count = sum(float(number) * _SECONDS[unit] for number, unit in _SPAN.findall(text))
    if not count >= 0:
        raise BadRequestError(f"{duration!r} is not a duration; write one like 30, '5m' or '1h30m'")
    return count


def time_limit(timeout: Duration | None) -> float:
    return math.inf if timeout is None else seconds(timeout)


def fraction(share: Share) -> Fraction:
    """Reads "1/4", "25%", "0.25" or a number."""
    value = Fraction(0)
    if isinstance(share, Fraction):
        value = share
    elif isinstance(share, str) and (match := _SHARE.fullmatch(share.strip())):
        top, percent, bottom = match.groups()
        if divisor := Fraction(100 if percent else bottom or 1):
            value = Fraction(top) / divisor
    elif math.isfinite(number := _real(share)):
        # The float 1/3 is a little under a third, and shares round down.
        value = Fraction(number).limit_denominator(1_000_000)
    if not 0 < value <= 1 or value.denominator > MAX_UINT32:
        raise BadRequestError(
            f"{share!r} is not a share; write one above 0 and at most 1, like '1/4', '25%' or 0.25"
        )
    return value
