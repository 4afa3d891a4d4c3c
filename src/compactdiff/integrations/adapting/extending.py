"""Override the public methods of an object that someone else made, as subclassing would have."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

_Object = TypeVar("_Object")


def extend(instance: _Object, mixin: type) -> _Object:
    """Unlike a proxy, it still passes `isinstance`, and its own methods call the overrides."""
    if not isinstance(instance, mixin):
        kind: Any = type(instance)
        object.__setattr__(instance, "__class__", _subclass(kind, mixin))
    return instance


@cache
def _subclass(kind: type, mixin: type) -> type:
    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        """Pickle looks a class up by its name, which leads to `kind`. So that is made, and extended again."""
        make, arguments, *state = kind.__reduce_ex__(self, protocol)  # type: ignore[call-arg, str-unpack]
        return _remade, (make, [kind if each is type(self) else each for each in arguments], mixin), *state

    # An object can change only to a class whose first base has its own layout.
    layout = type(kind.__name__, (kind,), {})
    members = {"__module__": kind.__module__, "__reduce_ex__": reduce}
    return type(kind.__name__, (layout, *mixin.__mro__[:-1], kind), members)


def _remade(make: Callable[..., _Object], arguments: list[Any], mixin: type) -> _Object:
    return extend(make(*arguments), mixin)
