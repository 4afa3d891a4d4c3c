import copy
import pickle

import pytest
from pydantic import BaseModel

from compactdiff.integrations.adapting import extend


class Plain:
    def __init__(self, name):
        self.name = name

    def greet(self):
        return f"hello {self.name}"


class Model(BaseModel):
    name: str

    def greet(self):
        return f"hello {self.name}"


class Loud:
    def greet(self):
        return super().greet().upper()


@pytest.mark.parametrize("kind", [Plain, Model])
@pytest.mark.parametrize("again", [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_an_extended_object_is_copied_and_pickled_with_its_overrides(kind, again):
    other = again(extend(kind(name="ada"), Loud))
    assert isinstance(other, kind) and other.greet() == "HELLO ADA"
    assert kind(name="ada").greet() == "hello ada"
