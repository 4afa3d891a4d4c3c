// Written by `compactdiff hook install`, which replaces any change made here.
import { execFile } from "node:child_process";

const [PROGRAM, ...ARGUMENTS] = ["@COMMAND@"];
const MODE = "@MODE@";

/** The hook's reply, or an empty one if it fails in any way. */
function ask(event, fields) {
  return new Promise((resolve) => {
    const child = execFile(PROGRAM, ARGUMENTS, { timeout: 30_000, windowsHide: true }, (_, output) => {
      try {
        resolve(JSON.parse(output));
      } catch {
        resolve({});
      }
    });
    child.stdin?.on("error", () => {});
    child.stdin?.end(JSON.stringify({ hook_event_name: event, ...fields }));
  }).catch(() => ({}));
}
