"""Decide whether a ledger passes, and say why."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import get_args

from msgspec.structs import replace

from compactdiff.config.checking import suggest
from compactdiff.config.settings import GateSettings
from compactdiff.context.errors import InputError
from compactdiff.context.findings import EXPLANATIONS
from compactdiff.context.report import Finding, Severity
from compactdiff.evaluate.baseline import Baseline, Known
from compactdiff.evaluate.results import CHECK_TITLES, Check, Condition, Ledger, Outcome, none_readable

_SEVERITIES: tuple[str, ...] = get_args(Severity)
_AT_LEAST = {"warning": "error or warning", "note": "error, warning or note"}
_IN_THE_LOSS_RATE = ("lost-rule", "altered-rule", "lost-protected")
_IN_SURVIVAL = ("lost-keyword", "lost-protected")
_BLIND = "Nothing could be judged: no summary can be read, and no --keyword is in a message that was kept."


@dataclass(frozen=True)
class Gate:
    fail_on: tuple[str, ...] = ("error",)
    """Severities and finding codes."""
    tolerated: frozenset[str] = frozenset()
    """The codes that a threshold decides in their place."""
    max_loss: float | None = None
    min_survival: float | None = None
    baseline: Baseline | None = None

    @classmethod
    def of(
        cls,
        settings: GateSettings,
        fail_on: str | Iterable[str] | None = None,
        max_loss: float | None = None,
        min_survival: float | None = None,
        baseline: Baseline | None = None,
    ) -> "Gate":
        """A threshold would be idle if each loss under it still failed, so it takes those findings over."""
        max_loss = _share("max_loss", settings.max_loss if max_loss is None else max_loss)
        min_survival = _share("min_survival", settings.min_survival if min_survival is None else min_survival)
        measured = _IN_THE_LOSS_RATE * (max_loss is not None) + _IN_SURVIVAL * (min_survival is not None)
        tolerated = frozenset(() if fail_on else measured)
        return cls(_choices(fail_on or settings.fail_on), tolerated, max_loss, min_survival, baseline)

    def judge(self, ledger: Ledger) -> Ledger:
        """The ledger with its outcome. One that comes with conditions is void, and stays so."""
        if ledger.gate:
            return ledger
        if self.baseline and (self.baseline.subject == "compactor") != (ledger.subject == "compactor"):
            raise InputError("a compactor and a log cannot share a baseline; save one for each")
        known = Counter(self.baseline.findings if self.baseline else ())
        findings = [replace(f, fails=self._applies(f) and not _take(known, f)) for f in ledger.findings]
        findings.sort(key=lambda found: (not found.fails, _SEVERITIES.index(found.severity)))
        ledger = replace(ledger, findings=tuple(findings))
        conditions = tuple(self._conditions(ledger))
        statuses = {condition.status for condition in conditions}
        outcome: Outcome = "failed" if "failed" in statuses else "void" if "void" in statuses else "passed"
        return replace(ledger, gate=conditions, outcome=outcome)

    def _applies(self, found: Finding) -> bool:
        as_bad_or_milder = _SEVERITIES[_SEVERITIES.index(found.severity) :]
        is_chosen = any(choice in self.fail_on for choice in (found.code, *as_bad_or_milder))
        return is_chosen and found.code not in self.tolerated

    def _conditions(self, ledger: Ledger) -> Iterator[Condition]:
        is_blind = none_readable(ledger.compactions) and not ledger.check("own-keywords").rate
        if is_blind and not any(found.fails for found in ledger.findings):
            yield Condition("valid", "void", _BLIND)
        elif self.fail_on != ("never",):
            yield self._findings(ledger)
        if self.max_loss is not None:
            yield _max_loss(ledger, self.max_loss)
        if self.min_survival is not None:
            yield from (_min_survival(check, self.min_survival) for check in _survival_checks(ledger))
        if self.baseline:
            yield from self.baseline.compare(ledger)
        elif ledger.subject == "compactor" and self.fail_on != ("never",):
            yield from _recall(ledger.check("recall"))

    def _findings(self, ledger: Ledger) -> Condition:
        new = "new " * (self.baseline is not None)
        chosen = " or ".join(_AT_LEAST.get(choice, choice) for choice in self.fail_on)
        codes = Counter(found.code for found in ledger.findings if found.fails)
        if not codes:
            others = " beyond those that a threshold decides" if self.tolerated else ""
            return Condition("findings", "passed", f"There is no {new}{chosen} finding{others}.")
        listed = ", ".join(f"{count} {code}" for code, count in codes.most_common())
        return Condition(
            "findings", "failed", f"The gate fails on any {new}{chosen} finding, and found {listed}."
        )


def _choices(fail_on: str | Iterable[str]) -> tuple[str, ...]:
    given = [fail_on] if isinstance(fail_on, str) else fail_on
    choices = tuple(dict.fromkeys(word.strip() for words in given for word in words.split(",")))
    allowed = [*_SEVERITIES, "never", *EXPLANATIONS]
    for choice in choices:
        if choice not in allowed:
            raise InputError(f"the gate cannot fail on {choice!r}; {suggest(choice, allowed)}")
    return choices


def _share(name: str, value: float | None) -> float | None:
    if value is not None and not (isinstance(value, int | float) and 0 <= value <= 1):
        raise InputError(f"{name} cannot be {value!r}; give a share from 0 to 1, such as 0.15")
    return value


def _take(known: Counter[Known], found: Finding) -> bool:
    """Use up an entry of the baseline that is this finding, at this severity or a worse one."""
    for severity in get_args(Severity)[: _SEVERITIES.index(found.severity) + 1]:
        if known[entry := replace(Known.of(found), severity=severity)] > 0:
            known[entry] -= 1
            return True
    return False


def _max_loss(ledger: Ledger, limit: float) -> Condition:
    worst = ledger.loss_rate
    if worst is None and any(figures.hidden_summary for figures in ledger.compactions):
        return Condition("max-loss", "void", "There is no loss rate, as the summary cannot be read.")
    if worst is None:
        return Condition(
            "max-loss", "not-run", "There is no loss rate: no rule, decision or todo was decided."
        )
    side = "over" if worst > limit else "within"
    text = f"The worst loss rate is {worst:.1%} ({ledger.loss_terms}), {side} the limit of {limit * 100:g}%."
    return Condition("max-loss", "failed" if worst > limit else "passed", text)


def _survival_checks(ledger: Ledger) -> list[Check]:
    """In a log, the keywords that the user chose take the place of those that merely came up."""
    general, own = ledger.check("keywords"), ledger.check("own-keywords")
    if not any(keyword.source == "own" for keyword in ledger.keywords):
        return [general]
    return [general, own] if ledger.subject == "compactor" else [own]


def _min_survival(check: Check, least: float) -> Condition:
    name, title, wanted = f"min-survival-{check.name}", CHECK_TITLES[check.name], f"{least * 100:g}%"
    if (survived := check.rate) is None:
        return Condition(name, "void", f"A survival of {wanted} cannot be checked ({check.text}).")
    cases = survived.total + survived.unknown
    if survived.count / cases >= least:
        return Condition(name, "passed", f"{title}: {survived} survived, at least the {wanted} required.")
    if (survived.count + survived.unknown) / cases >= least:
        return Condition(name, "void", f"{title}: too many are unknown to tell whether {wanted} survived.")
    return Condition(name, "failed", f"{title}: {survived} survived, under the {wanted} required.")


def _recall(check: Check) -> Iterator[Condition]:
    if check.rate:
        yield Condition("recall", "passed" if check.rate.share == 1 else "failed", f"{check.text}.")
