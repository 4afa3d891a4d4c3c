"""Print the JSON Schema of what `diff --format json` writes."""

from argparse import Namespace

from msgspec.json import schema

from compactdiff.context.report import Report
from compactdiff.render.json import render_json


def run(arguments: Namespace) -> str:
    return render_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema(Report)})
