"""Run the strategies on your own session, and compare what survives, the size, the time and the cost."""

from argparse import ArgumentTypeError
from contextlib import suppress

from compactdiff.cli import Parser
from compactdiff.cli.arguments import Arguments
from compactdiff.evaluate.compare import Prices, at_other_budgets, compare
from compactdiff.render.comparison import render_comparison
from compactdiff.render.html.comparison import comparison_page

_PRICES = {
    "input": ("--price", "dollars for a million input tokens"),
    "output": ("--output-price", "an output token, as a multiple of that"),
    "cache_read": ("--cache-read", "a token read from the cache, as a multiple"),
    "cache_write": ("--cache-write", "a token written to the cache, as a multiple"),
}


def configure(parser: Parser) -> None:
    parser.add_inputs()
    parser.number("--budget", "tokens (default: what the agent kept, or a tenth)")
    strategy = "a name or FILE.py:CLASS; can be repeated (default: all that need no model)"
    parser.value("--strategy", "NAME", strategy, action="append", default=[])
    parser.flag("--use-model", "also run default and summary with the model in the settings")
    for name, (flag, meaning) in _PRICES.items():
        parser.value(flag, "X", meaning, dest=name, type=_price, default=getattr(Prices(), name))
    parser.number("--requests", "how many to price", default=20)
    parser.add_settings()
    parser.add_format("text", "json", "html")


def run(arguments: Arguments) -> str:
    session, settings = arguments.read_session(), arguments.settings
    comparison = compare(
        session,
        settings,
        budget=arguments.budget,
        strategies=arguments.strategy,
        use_model=arguments.use_model,
        prices=Prices(**{name: getattr(arguments, name) for name in _PRICES}),
        requests=arguments.requests,
    )
    if arguments.format == "html":
        return comparison_page(comparison, at_other_budgets(comparison, session, settings)).html()
    return arguments.rendered(comparison, render_comparison)


def _price(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (price := float(text)) <= 1_000_000:
            return price
    raise ArgumentTypeError(f"{text!r} is not a number from 0")
