"""Times and decimals, which Avro, Kafka Connect and Debezium store as integers and bytes."""

import base64
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeAlias

Convert: TypeAlias = Callable[[Any], Any]

MILLIS, MICROS, NANOS = 10**3, 10**6, 10**9
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."
MOST_DIGITS = 1000


def instant(count: int, per_second: int, zone: str = "+00:00") -> str:
    """
    >>> instant(1_500, MILLIS)
    '1970-01-01T00:00:01.500000+00:00'
    """
    return (_EPOCH + _MICROSECOND * (count * MICROS // per_second)).isoformat() + zone


def day(days: int) -> str:
    return (_EPOCH + timedelta(days)).date().isoformat()


def time_of_day(count: int, per_second: int) -> str:
    if not 0 <= count < 86_400 * per_second:
        raise OverflowError
    return instant(count, per_second, "").partition("T")[2]


def decimal(unscaled: bytes | str | float, scale: int | str) -> float:
    """From two's complement, which JSON carries in Base64. A whole number stays exact.

    >>> decimal(b"\\xfb\\x2e", 2), decimal("BNI=", 0)
    (-12.34, 1234)
    """
    if isinstance(unscaled, str):
        unscaled = base64.b64decode(unscaled, validate=True)
    if not isinstance(unscaled, bytes):
        return unscaled
    if max(len(unscaled), abs(places := int(scale))) > MOST_DIGITS:
        raise OverflowError
    whole = int.from_bytes(unscaled, signed=True)
    number: float = whole / 10**places if places > 0 else whole * 10**-places
    return number


def binary(data: bytes) -> str:
    return base64.b64encode(data).decode()


# These have no zone, so `input.timezone` applies to them.
_local = partial(instant, zone="")
_COUNTED: dict[str, Callable[..., str]] = {
    "timestamp-{unit}": instant,
    "local-timestamp-{unit}": _local,
    "time-{unit}": time_of_day,
    _DEBEZIUM + "{prefix}Timestamp": _local,
    _DEBEZIUM + "{prefix}Time": time_of_day,
}
_UNITS = [("millis", "", MILLIS), ("micros", "Micro", MICROS), ("nanos", "Nano", NANOS)]
_CONVERTERS: dict[str, Convert] = {
    **dict.fromkeys(["date", f"{_CONNECT}Date", f"{_DEBEZIUM}Date"], day),
    f"{_CONNECT}Time": partial(time_of_day, per_second=MILLIS),
    f"{_CONNECT}Timestamp": partial(instant, per_second=MILLIS),
    f"{_DEBEZIUM}MicroDuration": lambda micros: micros / MICROS,
    f"{_DEBEZIUM}NanoDuration": lambda nanos: nanos / NANOS,
    "io.debezium.data.VariableScaleDecimal": lambda parts: decimal(parts["value"], parts["scale"]),
    **{
        name.format(unit=unit, prefix=prefix): partial(convert, per_second=per_second)
        for name, convert in _COUNTED.items()
        for unit, prefix, per_second in _UNITS
    },
}


def converter(name: object, parameters: Mapping[str, Any]) -> Convert | None:
    """For a logical type's name, if it is one that needs converting."""
    if name in ("decimal", f"{_CONNECT}Decimal"):
        return lenient(partial(decimal, scale=parameters.get("scale", 0)))
    return lenient(_CONVERTERS[name]) if isinstance(name, str) and name in _CONVERTERS else None


def lenient(convert: Convert) -> Convert:
    """A value such as PostgreSQL's infinite date must not spoil a record that never uses it."""

    def converted(value: Any) -> Any:
        try:
            return convert(value)
        except (ArithmeticError, ValueError):
            return "out of its type's range"
        except (TypeError, LookupError):
            return value

    return converted
