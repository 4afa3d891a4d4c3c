"""The `assert_survives` fixture. pytest loads this module in every run, so it imports nothing else early."""

from collections.abc import Callable
from typing import Any

import pytest


@pytest.fixture(scope="session")
def assert_survives() -> Callable[..., None]:
    """assert_survives(compactor, *facts, compactions=3): fail, with the diff, unless each fact survives."""
    return _assert_survives


def _assert_survives(
    compactor: Callable[[Any], Any], *facts: str, compactions: int = 3, trials: int = 1, **scenario: Any
) -> None:
    __tracebackhide__ = True
    from compactdiff.evaluate.compactor import check_survival
    from compactdiff.evaluate.scenarios import Scenario
    from compactdiff.render.terminal import Screen
    from compactdiff.render.text import render_text

    survival = check_survival(compactor, facts, Scenario(generations=compactions, trials=trials, **scenario))
    if survival.problems:
        diff = render_text(survival.report, Screen(), facts=True) if survival.report.compactions else ""
        raise AssertionError("\n".join([*survival.problems, "", diff]).rstrip())
