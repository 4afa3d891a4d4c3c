"""Run the strategies on your own session, and compare what survives, the size, the time and the cost."""

import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from compactdiff.cli import options, output
from compactdiff.evaluate.compare import at_other_budgets, compare
from compactdiff.evaluate.costs import Prices
from compactdiff.render.comparison import render_comparison
from compactdiff.render.html.comparison import comparison_page
from compactdiff.render.json import render_json

_PRICES = {
    "input": ("--price", "dollars for a million input tokens"),
    "output": ("--output-price", "an output token, as a multiple of that"),
    "cache_read": ("--cache-read", "a token read from the cache, as a multiple"),
    "cache_write": ("--cache-write", "a token written to the cache, as a multiple"),
}


def configure(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    parser.add_argument(
        "--budget",
        type=options.positive,
        metavar="N",
        help="tokens (default: what the agent kept, or a tenth)",
    )
    parser.add_argument(
        "--strategy",
        action="append",
        default=[],
        metavar="NAME",
        help="a name or FILE.py:CLASS; can be repeated (default: all that need no model)",
    )
    parser.add_argument(
        "--use-model", action="store_true", help="also run default and summary with the model in the settings"
    )
    for name, (flag, meaning) in _PRICES.items():
        default = getattr(Prices(), name)
        parser.add_argument(
            flag, dest=name, type=_price, default=default, metavar="X", help=f"{meaning} (default: {default})"
        )
    parser.add_argument(
        "--requests", type=options.positive, default=20, metavar="N", help="how many to price (default: 20)"
    )
    options.add_settings(parser)
    options.add_format(parser, "text", "json", "html")
    parser.set_defaults(masking="secrets")


def run(arguments: Namespace) -> None:
    session, settings = options.read_inputs(arguments), options.read_settings(arguments)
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
        sys.stdout.write(comparison_page(comparison, at_other_budgets(comparison, session, settings)).html())
        return
    is_json = arguments.format == "json"
    sys.stdout.write(render_json(comparison) if is_json else render_comparison(comparison, output.screen()))


def _price(text: str) -> float:
    try:
        price = float(text)
    except ValueError:
        price = math.nan
    if not 0 <= price <= 1_000_000:
        raise ArgumentTypeError(f"{text!r} is not a number from 0")
    return price
