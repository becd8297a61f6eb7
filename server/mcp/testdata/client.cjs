// Drives the test's runtime with the official TypeScript client: over HTTP if
// the argument is a URL, and otherwise on the stdio of that program.
const assert = require("node:assert/strict");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { ToolListChangedNotificationSchema } = require("@modelcontextprotocol/sdk/types.js");

async function main(target) {
  const client = new Client({ name: "test", version: "1" });
  const changed = new Promise((resolve) => client.setNotificationHandler(ToolListChangedNotificationSchema, resolve));
  await client.connect(
    target.startsWith("http")
      ? new StreamableHTTPClientTransport(new URL(target))
      : new StdioClientTransport({ command: target, env: { TEST_SERVE_STDIO: "1" } }),
  );
  const names = async () => (await client.listTools()).tools.map((tool) => tool.name);
  const call = (name, args) => client.callTool({ name, arguments: args });

  assert.deepEqual(await names(), ["add", "ask_assistant", "grow", "note", "refund", "tenant"]);
  assert.deepEqual((await call("add", { a: 2, b: 3 })).structuredContent, { sum: 5 });
  assert.equal((await call("tenant")).content[0].text, "acme");
  assert.equal((await call("add", { a: "two" })).isError, true);
  assert.match((await call("refund")).content[0].text, /permission_denied/);
  await assert.rejects(call("missing"), /-32602/);

  const { session } = (await call("ask_assistant", { message: "你好" })).structuredContent;
  assert.equal((await call("ask_assistant", { message: "again", session })).content[0].text, "你好|你好|again");
  const waiting = (await call("ask_assistant", { message: "use refund", session })).structuredContent;
  assert.equal(waiting.status, "awaiting_approval");
  assert.equal(waiting.pending[0].name, "refund");

  await call("grow");
  await changed;
  assert.ok((await names()).includes("grown"));
  await client.close();
  console.log("all checks passed");
}

main(process.argv[2]).catch((error) => {
  console.error(error);
  process.exit(1);
});
