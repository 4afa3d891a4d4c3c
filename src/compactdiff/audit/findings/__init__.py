"""Turn verdicts into things to act on. Each module checks for one family of findings."""

import logging
from collections.abc import Iterator
from functools import cache
from typing import get_args

from msgspec import convert
from msgspec.structs import replace

from compactdiff.audit.case import Case, Check
from compactdiff.audit.findings.consequences import check_consequences
from compactdiff.audit.findings.losses import check_losses, check_watched
from compactdiff.audit.findings.structure import check_structure
from compactdiff.audit.findings.summary import check_summary
from compactdiff.context.report import Finding, Severity
from compactdiff.plugins import load_plugins

_CHECKS: tuple[Check, ...] = (check_losses, check_watched, check_summary, check_structure, check_consequences)

_log = logging.getLogger("compactdiff")


def raise_findings(case: Case) -> tuple[Finding, ...]:
    """The findings that the user has not silenced, at the severity that they chose; the worst first."""
    chosen: dict[str, Severity | str] = {str(code): level for code, level in case.settings.findings.items()}
    raised = [found for check in _CHECKS for found in check(case)]
    raised += [*(case.opinion.findings if case.opinion else ()), *_added_findings(case)]
    findings = [
        replace(found, severity=chosen.get(found.code, found.severity))
        for found in raised
        if chosen.get(found.code) != "off"
    ]
    return tuple(sorted(findings, key=lambda found: get_args(Severity).index(found.severity)))


def _added_findings(case: Case) -> Iterator[Finding]:
    """Those of other packages' checks. One that fails costs only a warning."""
    for name, check in _added_checks().items():
        try:
            yield from [convert(found, Finding, from_attributes=True) for found in check(case)]
        except Exception as error:
            _log.warning("the check %r failed (%s); update or uninstall it", name, error)


@cache
def _added_checks() -> dict[str, Check]:
    return load_plugins("findings")
