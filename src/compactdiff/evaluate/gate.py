"""Decide whether a ledger passes, and say why. Against a baseline, only what is new or worse fails."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from compactdiff.config.checking import suggest
from compactdiff.config.settings import GateSettings
from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.context.findings import EXPLANATIONS
from compactdiff.context.report import Finding, Severity
from compactdiff.evaluate.results import (
    CHECK_TITLES,
    Check,
    CheckName,
    Condition,
    Ledger,
    Outcome,
    Rate,
    Subject,
    none_readable,
)
from compactdiff.formats.decoding import to_utf8
from compactdiff.formats.writing import write_whole

_VERSION = 1
_NO_BASELINE = (msgspec.DecodeError, UnicodeDecodeError, UnrecognisedInputError)
_AGAIN = "save one with: compactdiff audit --save-baseline FILE"


class _Known(Struct, frozen=True, order=True):
    """A finding, without the places and counts that change from run to run."""

    code: str
    quote: str
    severity: Severity

    @classmethod
    def of(cls, finding: Finding) -> "_Known":
        return cls(finding.code, finding.quote or "", finding.severity)


class _Header(Struct, frozen=True, kw_only=True):
    kind: Literal["compactdiff-baseline"]
    schema: int


class Baseline(_Header, frozen=True, kw_only=True):
    subject: Subject
    loss_rate: float | None
    rates: dict[CheckName, Rate]
    findings: tuple[_Known, ...]

    @classmethod
    def of(cls, ledger: Ledger) -> "Baseline":
        return cls(
            kind="compactdiff-baseline",
            schema=_VERSION,
            subject=ledger.subject,
            loss_rate=ledger.loss_rate,
            rates=_compared_rates(ledger),
            findings=tuple(sorted(map(_Known.of, ledger.findings))),
        )

    def compare(self, ledger: Ledger) -> Iterator[Condition]:
        """A condition for each figure that the baseline holds."""
        now = _compared_rates(ledger)
        # A summariser loses a different few in every run, so trials may vary within the old interval.
        is_sampled = ledger.subject == "compactor" and ledger.sessions > 1
        for name, old in self.rates.items():
            label, title = f"baseline-{name}", CHECK_TITLES[name]
            if name not in now:
                yield Condition(label, "not-run", f"{title}: in the baseline, but not measured now.")
            elif now[name].share < (old.low if is_sampled and old.share < 1 else old.share):
                yield Condition(label, "failed", f"{title}: {now[name]}, down from the baseline's {old}.")
            else:
                yield Condition(label, "passed", f"{title}: {now[name]}, against the baseline's {old}.")
        if self.loss_rate is not None and ledger.loss_rate is not None:
            is_worse = ledger.loss_rate > self.loss_rate
            text = f"The loss rate is {ledger.loss_rate:.1%}, against the baseline's {self.loss_rate:.1%}."
            yield Condition("baseline-loss-rate", "failed" if is_worse else "passed", text)


def _read_baseline(path: Path) -> Baseline:
    try:
        data = to_utf8(path.read_bytes(), str(path))
        if msgspec.json.decode(data, type=_Header).schema != _VERSION:
            raise InputError(f"{path} is from another version of compactdiff; upgrade, or {_AGAIN}")
        return msgspec.json.decode(data, type=Baseline)
    except OSError as error:
        raise InputError(f"cannot read {path}: {str(error.strerror).lower()}; {_AGAIN}") from None
    except _NO_BASELINE:
        raise InputError(f"{path} is not a baseline; {_AGAIN}") from None


def check_writable(path: Path) -> None:
    """`--save-baseline session.jsonl` is an easy slip, and would cost the log."""
    if path.is_file() and path.stat().st_size:
        try:
            msgspec.json.decode(to_utf8(path.read_bytes(), str(path)), type=_Header)
        except _NO_BASELINE:
            raise InputError(f"{path} exists and is not a baseline; choose another name") from None


def save_baseline(ledger: Ledger, path: Path) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(Baseline.of(ledger)), indent=2) + b"\n")


def _compared_rates(ledger: Ledger) -> dict[CheckName, Rate]:
    """Names that merely came up in a log differ from log to log, so their survival is not compared."""
    ignored = ("control",) if ledger.subject == "compactor" else ("control", "keywords")
    return {check.name: check.rate for check in ledger.checks if check.rate and check.name not in ignored}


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
        baseline: str | os.PathLike[str] | None = None,
    ) -> "Gate":
        """A threshold would be idle if each loss under it still failed, so it takes those findings over."""
        saved = _read_baseline(Path(baseline)) if baseline else None
        max_loss = _share("max_loss", settings.max_loss if max_loss is None else max_loss)
        min_survival = _share("min_survival", settings.min_survival if min_survival is None else min_survival)
        measured = _IN_THE_LOSS_RATE * (max_loss is not None) + _IN_SURVIVAL * (min_survival is not None)
        tolerated = frozenset(() if fail_on else measured)
        return cls(_choices(fail_on or settings.fail_on), tolerated, max_loss, min_survival, saved)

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
        recall = ledger.check("recall")
        if self.baseline:
            yield from self.baseline.compare(ledger)
        elif ledger.subject == "compactor" and self.fail_on != ("never",) and recall.rate:
            yield Condition("recall", "passed" if recall.rate.share == 1 else "failed", f"{recall.text}.")

    def _findings(self, ledger: Ledger) -> Condition:
        new = "new " * (self.baseline is not None)
        chosen = " or ".join(_AT_LEAST.get(choice, choice) for choice in self.fail_on)
        codes = Counter(found.code for found in ledger.findings if found.fails)
        if not codes:
            others = " beyond those that a threshold decides" if self.tolerated else ""
            return Condition("findings", "passed", f"There is no {new}{chosen} finding{others}.")
        listed = ", ".join(f"{count} {code}" for code, count in codes.most_common())
        text = f"The gate fails on any {new}{chosen} finding, and found {listed}."
        return Condition("findings", "failed", text)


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


def _take(known: Counter[_Known], found: Finding) -> bool:
    """Use up an entry of the baseline that is this finding, at this severity or a worse one."""
    for severity in get_args(Severity)[: _SEVERITIES.index(found.severity) + 1]:
        if known[entry := replace(_Known.of(found), severity=severity)] > 0:
            known[entry] -= 1
            return True
    return False


def _max_loss(ledger: Ledger, limit: float) -> Condition:
    worst = ledger.loss_rate
    if worst is None and any(figures.hidden_summary for figures in ledger.compactions):
        return Condition("max-loss", "void", "There is no loss rate, as the summary cannot be read.")
    if worst is None:
        text = "There is no loss rate: no rule, decision or todo was decided."
        return Condition("max-loss", "not-run", text)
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
