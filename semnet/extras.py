"""Import a library that only an extra installs."""

import importlib
from typing import Any

from semnet.errors import SemnetError


class MissingExtra(SemnetError, ImportError):
    """An optional library that is not installed."""


def require(module: str, *, extra: str, purpose: str) -> Any:
    """The module, or an error that says how to get it.

    >>> require("not_there", extra="example", purpose="Flying")
    Traceback (most recent call last):
    semnet.extras.MissingExtra: Flying needs not_there. Install it with: pip install "semnet[example]"
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        library = module.partition(".")[0]
        if (error.name or "").partition(".")[0] != library:
            raise
        raise MissingExtra(f'{purpose} needs {library}. Install it with: pip install "semnet[{extra}]"') from error
