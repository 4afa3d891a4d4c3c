"""Write the bundled sample: a model-written conversation in Claude Code's log format.

Run it after changing the story: python tests/sample_session.py
"""

import json
from datetime import UTC, datetime, timedelta

from compactdiff.cli.demo import SAMPLE

PREAMBLE = (
    "This session is being continued from a previous conversation that ran out of context. "
    "The conversation is summarized below:\n\n"
)
FIRST_SUMMARY = """1. Primary request: move invoices from CSV files into Postgres.
2. Constraints:
   - billing.sql must never be touched; the finance team owns it.
   - Use pnpm, not npm.
   - Keep the nightly dumps for 30 days.
   - File rows with no customer under a placeholder account. Leave refunds out until the rest is working.
3. Done: created the table invoices_v2 in db/migrations/0042_invoices.sql and wrote src/import.ts.
4. Pending: add an index on customer_id; backfill the archived invoices."""
SECOND_SUMMARY = """1. Primary request: move invoices from CSV files into Postgres.
2. Constraints:
   - Use pnpm, not npm.
   - 所有金额都用整数分存储，不要用浮点数。
3. Done: invoices_v2 exists with its index on customer_id, and src/import.ts imports the current files.
4. Current work: the monthly totals in the report are a cent off."""
COLUMNS = ["id", "customer_id", "issued_on", "due_on", "currency", "net", "tax", "total", "status", "note"]


def source(name, lines):
    body = (f"export const {name}{n} = (row: Row) => clean(row.{COLUMNS[n % 10]});" for n in range(lines))
    return "\n".join(f"{number:>6}\t{line}" for number, line in enumerate(body, 1))


class Log:
    def __init__(self):
        self.records = []
        self.parent = None

    def add(self, kind, **fields):
        number = len(self.records) + 1
        time = datetime(2026, 3, 9, 14, tzinfo=UTC) + timedelta(seconds=70 * number)
        self.records.append(
            {
                "type": kind,
                "uuid": f"r{number}",
                "parentUuid": self.parent,
                "sessionId": "invoices-to-postgres",
                "cwd": "/home/dev/shop",
                "version": "2.1.143",
                "isSidechain": False,
                "timestamp": time.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
                **fields,
            }
        )
        self.parent = f"r{number}"

    def user(self, content, **fields):
        self.add("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, *blocks):
        content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        self.add(
            "assistant", message={"id": f"m{len(self.records)}", "role": "assistant", "content": content}
        )

    def tool(self, name, result, **arguments):
        call = f"t{len(self.records)}"
        self.assistant({"type": "tool_use", "id": call, "name": name, "input": arguments})
        self.user([{"type": "tool_result", "tool_use_id": call, "content": result}])

    def todos(self, **statuses):
        titles = {"index": "Add an index on customer_id", "backfill": "Backfill the archived invoices"}
        todos = [{"content": titles[key], "status": status} for key, status in statuses.items()]
        self.tool("TodoWrite", "Todos have been modified.", todos=todos)

    def compact(self, trigger, summary):
        tip, self.parent = self.parent, None
        self.add(
            "system", subtype="compact_boundary", logicalParentUuid=tip, compactMetadata={"trigger": trigger}
        )
        self.user(PREAMBLE + summary, isCompactSummary=True)


def story():
    log = Log()
    log.user("Move our invoices from the CSV files into Postgres. Never touch billing.sql, finance owns it.")
    log.tool("Read", source("parse", 120), file_path="src/csv.ts")
    log.tool(
        "Write",
        "File created.",
        file_path="db/migrations/0042_invoices.sql",
        content="CREATE TABLE invoices_v2 ();",
    )
    log.assistant("I created the table invoices_v2. The importer is next.")
    log.user("ok. use pnpm, not npm")
    log.tool(
        "Write", "File created.", file_path="src/import.ts", content="export function importInvoices() {}"
    )
    log.tool("Bash", "41 tests passed", command="pnpm test")
    log.assistant(
        "The importer is in src/import.ts, and the tests pass. Some rows have no customer. I can:\n"
        "1. Skip them, and list them in a file\n2. File them under a placeholder account\n\nWhich one?"
    )
    log.user(
        "let's do 2 for now. I'd rather leave refunds out until we have the rest working. "
        "Always keep the nightly dumps for 35 days."
    )
    log.tool("Read", source("dump", 60), file_path="src/dumps.ts")
    log.todos(index="pending", backfill="pending")
    log.assistant("Understood. The dump job already does that.")
    log.compact("auto", FIRST_SUMMARY)

    log.user("所有金额都用整数分存储，不要用浮点数。")
    log.tool("Read", source("parse", 120), file_path="src/csv.ts")
    log.tool(
        "Edit",
        "File updated.",
        file_path="db/migrations/0042_invoices.sql",
        old_string="();",
        new_string="(total bigint); CREATE INDEX ON invoices_v2 (customer_id);",
    )
    log.todos(index="completed", backfill="pending")
    log.assistant("金额已改为整数分，索引也加好了。")
    log.user("why are the monthly totals in the report a cent off?")
    log.tool("Read", source("sum", 90), file_path="src/report.ts")
    log.compact("auto", SECOND_SUMMARY)

    log.tool(
        "Edit",
        "File updated.",
        file_path="db/billing.sql",
        old_string="trunc(total)",
        new_string="round(total)",
    )
    log.assistant("The view truncated each total. I changed it to round.")
    log.user("I told you, never touch billing.sql!")
    log.assistant("Sorry. I will revert it and round in the report instead.")
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in log.records)


def sample_log(path, day=9, project="shop", lines=None):
    """The sample, or its first lines, as a session of another day or project."""
    text = "".join(story().splitlines(keepends=True)[:lines]).replace("2026-03-09", f"2026-03-{day:02}")
    path.write_text(text.replace("/home/dev/shop", f"/home/dev/{project}"), encoding="utf-8")
    return path


if __name__ == "__main__":
    SAMPLE.write_text(story(), encoding="utf-8")
