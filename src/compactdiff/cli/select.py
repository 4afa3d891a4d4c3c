"""Print the few snippets of a repository that answer a question or define a symbol."""

from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.curate.code.selection import select
from compactdiff.render.json import render_json


def configure(parser: Parser) -> None:
    parser.value("query", "QUERY", "a question, a few words, or a name such as Session.send")
    parser.value("folder", "DIR", "(default: this folder)", nargs="?", default=".")
    parser.number("--top", "how many snippets", "K", default=3)
    parser.number("--tokens", "the most in one", default=150)
    parser.number("--budget", "the most tokens in all")
    parser.flag("--embeddings", "reorder the best matches by meaning (the local extra)")
    parser.flag("--subagent", "let the model in the settings search and choose")
    parser.value("--config", "FILE", "the settings (default: the project's, if any)")
    parser.add_format("text", "json")
    parser.add_masking()


def run(arguments: Arguments) -> str:
    selection = select(
        arguments.query,
        arguments.folder,
        top=arguments.top,
        tokens=arguments.tokens,
        budget=arguments.budget,
        embeddings=arguments.embeddings,
        subagent=arguments.subagent,
        config=arguments.config,
    )
    if arguments.format == "json":
        return render_json(arguments.mask.values(selection.snippets))
    screen, places = output.screen(), {snippet.place for snippet in selection.snippets}
    lines = arguments.mask(selection.text).split("\n")
    return "".join(screen.paint("accent" if line in places else "plain", line) + "\n" for line in lines)
