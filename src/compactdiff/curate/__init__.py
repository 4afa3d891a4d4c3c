"""Keep bulk out of a context: filter it, select from it, or peek at it."""

from importlib import import_module
from typing import Any

from compactdiff.context.errors import MissingExtraError


def library(module: str, feature: str) -> Any:
    """A module of the `curate` extra, loaded when it is first needed."""
    try:
        return import_module(module)
    except ImportError:
        raise MissingExtraError(feature, "curate") from None
