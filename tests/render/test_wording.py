import pytest
from msgspec.structs import replace

import compactdiff
from compactdiff.cli.demo import SAMPLE
from compactdiff.render.html.report import _opening_of, report_page
from compactdiff.render.markdown import render_markdown
from compactdiff.render.terminal import Screen
from compactdiff.render.text import render_text


@pytest.mark.parametrize(
    ("grounds", "headline", "sign", "word"),
    [("unmistakable", "was lost", "✗", "lost"), ("firm", "may have been lost", "?", "may be lost")],
)
def test_a_loss_is_marked_as_surely_as_its_headline_tells_it(grounds, headline, sign, word):
    report = compactdiff.diff(SAMPLE)
    compaction, fact = next(
        (c, f) for c in report.compactions for f in c.facts if f.stands and f.verdict == "lost"
    )
    compaction = replace(compaction, facts=(replace(fact, grounds=grounds),), findings=())
    report = replace(report, compactions=(compaction,))
    text = render_text(report, Screen(), facts=True)
    assert f"An instruction of yours {headline}." in text and text.count(f"  {sign} {word} ") == 2
    assert f"- **{word}** “" in render_markdown(report)
    assert f"{sign}</i>{word}</span><div><blockquote>" in report_page(report).html()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("keep it short", "keep it short"),
        ("use the feature branch", "use the…"),
        ("use the newest branch", "use the newest…"),
        ("use the other branch", "use the other…"),
        ("所有的改动都必须先写好测试再提交到主干", "所有的改动都必须先写好测试再…"),
        ("所有的改动都必须先通过pytest才行", "所有的改动都必须先通过…"),
        ("x" * 30, "x" * 14 + "…"),
    ],
)
def test_the_page_cuts_a_quotation_between_words(text, shown):
    assert _opening_of(text, 15) == shown
