"""The six checks of a ledger, and the survival curve."""

from collections.abc import Sequence

from msgspec.structs import replace

from compactdiff.context.text import shorten
from compactdiff.evaluate.probes import Prober
from compactdiff.evaluate.results import (
    Check,
    CheckName,
    Fetch,
    Figures,
    Generation,
    Keyword,
    Probe,
    interval,
    rate,
)


def check_keywords(keywords: Sequence[Keyword], *, is_blind: bool) -> Check:
    chosen = [keyword for keyword in keywords if keyword.source != "own"]
    if not chosen:
        return _not_run("keywords", "the user typed no name or value before a compaction")
    what = "planted keywords" if chosen[0].source == "planted" else "names and values that you typed"
    if is_blind:
        kept = sum(keyword.sent[-1:] == (True,) for keyword in chosen)
        why = f"no summary can be read; messages that were kept hold {kept:,} of {len(chosen):,} {what}"
        return _not_run("keywords", why)
    return _survival("keywords", chosen, what)


def check_own_keywords(keywords: Sequence[Keyword]) -> Check:
    own = [keyword for keyword in keywords if keyword.source == "own"]
    return _survival("own-keywords", own, "keywords") if own else _not_run("own-keywords", "none was given")


def check_control(keywords: Sequence[Keyword]) -> Check:
    found = rate(keyword.in_history for keyword in keywords)
    if found is None:
        return _not_run("control", "there is no keyword")
    if missing := [keyword.text for keyword in keywords if not keyword.in_history]:
        text = f"void: only {found} keywords are in the full history; “{shorten(missing[0], 80)}” is not"
        return Check(name="control", status="void", text=text, rate=found)
    return Check(name="control", status="measured", text=f"{found} keywords are in it", rate=found)


def check_probes(probes: Sequence[Probe], prober: Prober | None, why_not: str) -> Check:
    """A question counts only if the model can answer it on the full context."""
    if prober is None or prober.trouble or not probes:
        return _not_run("probes", why_not if prober is None else prober.trouble or "there is nothing to ask")
    if failed := prober.failed_controls:
        text = f"unreliable: the judge failed {len(failed)} of its control cases, such as “{failed[0]}”"
        return Check(name="probes", status="unreliable", text=text)
    pairs = list(zip(probes[::2], probes[1::2], strict=True))
    answered = rate(compacted.correct for full, compacted in pairs if full.correct)
    if answered is None:
        return Check(name="probes", status="void", text="void: no answer on the full context could be used")
    on_full = answered.total + answered.unknown
    text = f"{answered} answers stay right after compaction ({on_full} of {len(pairs)} were right before)"
    return Check(name="probes", status="measured", text=text, rate=answered)


def overall_ratio(compactions: Sequence[Figures]) -> float | None:
    comparable = [figures for figures in compactions if figures.ratio is not None]
    after = sum(figures.tokens_after for figures in comparable)
    return round(sum(figures.tokens_before for figures in comparable) / after, 2) if after else None


def check_ratio(compactions: Sequence[Figures]) -> Check:
    comparable = [figures for figures in compactions if figures.ratio is not None]
    if not comparable:
        return _not_run("ratio", "no compaction has a size on both sides")
    before = sum(figures.tokens_before for figures in comparable) // len(comparable)
    after = sum(figures.tokens_after for figures in comparable) // len(comparable)
    names = {"provider": "the provider's count", "estimate": "o200k_base"}
    source = " and ".join(sorted({names[figures.tokens_source] for figures in comparable}))
    change = f"{overall_ratio(comparable):.1f}× smaller" if after < before else "no smaller"
    mean = " on average" if len(comparable) > 1 else ""
    text = f"{change}: {before:,} → {after:,} tokens{mean}, by {source}"
    return Check(name="ratio", status="measured", text=text)


def check_recall(fetches: Sequence[Fetch], untried: int) -> Check:
    fetched = rate(fetch.fetched for fetch in fetches)
    if fetched is None:
        return _not_run("recall", "there is no recall function" if untried else "nothing is known to be lost")
    rest = f"; {untried:,} more were not tried" if untried else ""
    text = f"{fetched} lost items could be fetched from the originals{rest}"
    return Check(name="recall", status="measured", text=text, rate=fetched)


def survival_curve(keywords: Sequence[Keyword]) -> tuple[Generation, ...]:
    """Kaplan and Meier's estimate, as a keyword that was said late faces fewer compactions than the rest."""
    points, share = [], 1.0
    for number in range(max((len(keyword.sent) for keyword in keywords), default=0)):
        faced = [keyword.sent[: number + 1] for keyword in keywords if number < len(keyword.sent)]
        if not (so_far := rate(False not in sent and sent[-1] for sent in faced)):
            continue
        if step := rate(sent[-1] for sent in faced if False not in sent[:-1]):
            share = round(share * step.share, 12)
        elif share:
            break  # Every survivor's session has ended, or cannot be read.
        low, high = interval(share, so_far.count / share if share else so_far.total)
        points.append(Generation(number + 1, replace(so_far, share=share, low=low, high=high)))
    return tuple(points)


def _survival(name: CheckName, keywords: Sequence[Keyword], what: str) -> Check:
    if not all(keyword.in_history for keyword in keywords):
        return Check(name=name, status="void", text="void: a keyword was never said")
    survived = rate(keyword.sent[-1] for keyword in keywords)
    if survived is None:
        return _not_run(name, "the summary cannot be read")
    unknown = f"; {survived.unknown:,} could not be decided" if survived.unknown else ""
    text = f"{survived} {what} are in what the model is sent{unknown}"
    return Check(name=name, status="measured", text=text, rate=survived)


def _not_run(name: CheckName, reason: str) -> Check:
    return Check(name=name, status="not-run", text=f"not run: {reason}")
