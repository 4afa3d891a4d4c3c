"""The catalogue of findings for the terminal."""

from compactdiff.context.findings import EXPLANATIONS, FindingCode
from compactdiff.render.terminal import Screen, Sheet


def render_codes(screen: Screen) -> str:
    sheet = Sheet(screen, 21)
    for code, entry in EXPLANATIONS.items():
        sheet.row(code, ("faint", f"{entry.severity:<9}"), ("plain", entry.title), margin="")
    return str(sheet)


def render_explanation(code: FindingCode, screen: Screen) -> str:
    entry = EXPLANATIONS[code]
    rows = {
        "Meaning": entry.meaning,
        "Example": entry.example,
        "Remedy": entry.remedy,
        "Severity": f'{entry.severity}. To change it, set {code} = "error", "warning", "note" or "off" '
        "under [findings] in compactdiff.toml.",
    }
    lines = [screen.paragraph([("plain", text)], ("strong", label), 10) for label, text in rows.items()]
    return "\n".join([screen.paragraph([("accent", code), ("plain", f"  {entry.title}")]), "", *lines]) + "\n"
