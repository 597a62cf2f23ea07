"""Errors whose message is written for the user; the CLI prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class CloudvigilError(Exception):
    """The base of every error that the user can put right. Its message says how.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> try:
    ...     cv.create("domainsom")
    ... except cv.CloudvigilError as error:
    ...     print(error)
    unknown model 'domainsom'; did you mean 'domain-som'?
    """


class InputError(CloudvigilError, ValueError):
    """Data, labels or a file cannot be used as given."""


class ConfigError(CloudvigilError, ValueError):
    """A setting is unknown, repeated or out of range."""


class NotFittedError(CloudvigilError, RuntimeError):
    """A model was used before `fit`."""


class MissingDataError(CloudvigilError):
    """A public data set is not on this machine; the message says where to get it."""


class DataWarning(UserWarning):
    """Part of the data was left out; the rest went ahead.

    Examples
    --------
    >>> import warnings
    >>> import cloudvigil as cv
    >>> with warnings.catch_warnings(record=True, action="always", category=cv.DataWarning) as seen:
    ...     model = cv.create("robust-z").fit([[1, None], [2, None]])
    >>> print(seen[0].message)
    no readings of 1 to learn from; left out
    """


def suggest(name: str, known: Iterable[str]) -> str:
    """Say which known name was probably meant, or list them all."""
    names = sorted(known)
    nearest = get_close_matches(name, names, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {listed(names, 40)}"


def option(name: str, value: str = "") -> str:
    """An option of the reader, as the command line and as Python spell it."""
    flag = f"--{name.replace('_', '-')} {value}".strip()
    return f"{flag} (in Python, {name}={repr(value) if value else ''})"


def counted(number: int, noun: str) -> str:
    """Such as "1 VM" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[object], most: int = 5) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest or "(none)"
