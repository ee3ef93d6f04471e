// qwen sleeps through any retry-after, for hours and without a word. This tells the loop how long it would be.
// The programs that qwen runs inherit NODE_OPTIONS, and are left alone.
if (process.argv.includes("--acp")) {
  require("node:diagnostics_channel").subscribe("undici:request:headers", ({ request, response }) => {
    const isForModel = /\/(completions|responses|messages)(\?|$)|generateContent/i.test(request.path);
    if (!isForModel || response.statusCode < 400) return;
    const headers = Array.from(response.headers, String);
    const at = headers.findIndex((name, index) => index % 2 === 0 && name.toLowerCase() === "retry-after");
    const seconds = at < 0 ? 0 : Number(headers[at + 1]) || (Date.parse(headers[at + 1]) - Date.now()) / 1000;
    if (!(seconds > 60)) return;
    const reason = response.statusCode === 429 ? "usage limit reached" : "the provider refused the request";
    process.stderr.write(`agentic-loop-wait: ${Math.ceil(seconds)} ${response.statusCode} ${reason}\n`);
  });
}
