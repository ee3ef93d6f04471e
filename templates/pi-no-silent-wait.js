// pi's provider libraries sleep through any retry-after, for hours and without a word.
// This makes a long one fail at once, and tells the loop how long it was.
export default () => {
  const send = globalThis.fetch;
  globalThis.fetch = async (...request) => {
    const response = await send(...request);
    const header = response.headers.get("retry-after");
    const seconds =
      Number(response.headers.get("retry-after-ms")) / 1000 || Number(header) || (Date.parse(header) - Date.now()) / 1000;
    if (response.ok || !(seconds > 60)) return response;
    const body = await response.text();
    console.error(`agentic-loop-wait: ${Math.ceil(seconds)} ${response.status} ${body.replace(/\s+/g, " ").slice(0, 2000)}`);
    return new Response(body, { status: response.status, headers: { "content-type": "application/json", "x-should-retry": "false" } });
  };
};
