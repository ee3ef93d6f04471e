import { execFile } from "node:child_process";

// The loop defines GUARD as the command line of its hook, which exits with an error to refuse a tool call.
// This resolves to the reason for the refusal, or to null.
const objection = (tool, input) =>
  new Promise((resolve) => {
    const guard = execFile(GUARD[0], GUARD.slice(1), (error, _stdout, stderr) =>
      resolve(error ? stderr.trim() || String(error) : null),
    );
    // A hook that exits without reading is reported by the callback above.
    guard.stdin.on("error", () => {});
    guard.stdin.end(JSON.stringify({ tool_name: tool, tool_input: input }));
  });

const refuse = async (tool, input) => {
  const reason = await objection(tool, input);
  if (reason) throw new Error(reason);
};
