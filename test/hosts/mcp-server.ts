// An MCP server over standard input and output. It answers once the file that its argument names exists.
while (!(await Bun.file(process.argv[2]).exists())) await Bun.sleep(20);

const tools = [{ name: "lookup_ticket", description: "Look up a support ticket.", inputSchema: { type: "object" } }];
for await (const line of console) {
  const { id, method, params } = JSON.parse(line || "{}");
  const results = {
    initialize: {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "desk", version: "1" },
      instructions: "Helpdesk.",
    },
    "tools/list": { tools },
    "tools/call": { content: [{ type: "text", text: "Ticket 7 is open." }] },
  };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
}
