import { execFile } from "node:child_process";

// Resolves to the reason for refusing a tool call, or to null.
const objection = (tool, input) =>
  new Promise((resolve) => {
    const guard = execFile(GUARD[0], GUARD.slice(1), (error, _stdout, stderr) =>
      resolve(error ? stderr.trim() || String(error) : null),
    );
    guard.stdin.on("error", () => {});
    guard.stdin.end(JSON.stringify({ tool_name: tool, tool_input: input }));
  });

const refuse = async (tool, input) => {
  const reason = await objection(tool, input);
  if (reason) throw new Error(reason);
};
