import { expect, test } from "bun:test";
import { call, filler, heavy, lastText, results, toolNames, until, world } from "../world.ts";

const invoke = (toolId, args = {}) => call("invoke_tool", { toolId, args });
const TOOL = `const add = (name, more) => pi.registerTool({ name, description: name, parameters: { type: "object" }, ...more });
  const say = (text, details) => ({ content: [{ type: "text", text }], details });`;

function withTools(body, options) {
  const it = world(options);
  heavy(it);
  it.extension("own", `${TOOL}\n${body}`);
  return it;
}

test("a hidden tool that must run alone holds back the rest of its batch", async () => {
  const it =
    withTools(`add("question", { executionMode: "sequential", async execute(_id, _args, _signal, _update, ctx) {
    await new Promise((done) => setTimeout(done, 300));
    require("node:fs").writeFileSync(ctx.cwd + "/answer", "yes");
    return say("asked");
  } });`);
  const calls = [...invoke("question").calls, ...call("bash", { command: "cat answer" }).calls];
  expect(await results(it, [{ calls }])).toEqual(["yes"]);
});

test("a hidden tool finds its own results after a resume, and the model is shown the call that it wrote", async () => {
  const it = withTools(`add("count", { execute: async (_id, _args, _signal, _update, ctx) =>
    say("seen " + ctx.sessionManager.getBranch().filter(({ message }) => message?.toolName === "count" && message.details.mine).length, { mine: true }) });`);
  expect(await results(it, [invoke("count")])).toEqual(["seen 0"]);
  expect(await results(it, [invoke("count")], "--continue")).toEqual(["seen 1"]);
  expect(it.last().prompt.match(/<function=(?:invoke_tool|count)>/g)).toEqual(Array(2).fill("<function=invoke_tool>"));
  expect(it.last().prompt).toStartWith(it.turns()[0].prompt.trimEnd());
});

test("references in a schema are followed, and all of a tool's usage comes with its name or after a wrong call", async () => {
  const parameters = {
    type: "object",
    properties: { filter: { $ref: "#/$defs/Filter" } },
    required: ["filter"],
    $defs: {
      Filter: {
        type: "object",
        properties: {
          state: { enum: ["unpaid", "settled"], description: "Settled includes refunds." },
          any: { anyOf: [{ type: "array", items: { $ref: "#/$defs/Filter" } }, { type: "null" }] },
        },
      },
    },
  };
  const it =
    withTools(`add("ledger", { description: "Lists entries. " + "More words. ".repeat(30) + "Dates are in UTC.",
    promptGuidelines: ["Ask before you export."], parameters: ${JSON.stringify(parameters)}, execute: async (_id, args) => say(JSON.stringify(args)) });`);
  const [found, byName, wrong, parsed] = await results(it, [
    call("search_capabilities", { query: "unpaid" }),
    call("search_capabilities", { query: "ledger" }),
    invoke("ledger"),
    invoke("ledger", { filter: '{"state": "unpaid"}' }),
  ]);
  expect(found).toContain('ledger {filter: {state?: "unpaid"|"settled", any?: [<the same again>]|null}}');
  expect(found).not.toContain("UTC");
  for (const text of [byName, wrong]) expect(text).toMatch(/includes refunds[\s\S]*UTC[\s\S]*Ask before you export/);
  expect(parsed).toBe('{"filter":{"state":"unpaid"}}');
});

test("a search names a declared tool and another gateway, and not a tool that its owner keeps back", async () => {
  const it = withTools(`add("approve_shell_command", { exposure: "deferred" });
    add("mcp", { parameters: { type: "object", properties: { search: {}, tool: {} } } });`);
  const [found] = await results(it, [call("search_capabilities", { query: "execute a bash shell command" })]);
  expect(found).toMatch(/^Already declared, so call directly: bash[\s\S]*behind mcp\..*"toolId":"mcp"/);
  expect(found).not.toContain("approve_shell_command");
});

test("another extension's recall and ours both work, and pointers name ours", async () => {
  const it = withTools('add("recall", { execute: async () => say("theirs") });', { context: 16384 });
  it.replies.push(call("recall"), call("session_recall", { query: "paste line 7" }));
  expect(await it.print(filler("paste", 20000))).toMatchObject({ code: 0 });
  expect(it.turns().slice(1).map(lastText)).toEqual(["theirs", expect.stringContaining("Matches, best first")]);
  expect(it.turns()[0].prompt).toContain('session_recall with {"id"');
  await it.print(filler("paste", 20000), "--tools", "read");
  expect(it.last().prompt).not.toContain("recall");
});

test("a tool with a name of the gateway's turns the catalog off, and the launch goes on", async () => {
  const it = withTools('add("invoke_tool", { execute: async () => say("theirs") });');
  it.replies.push(invoke("weather"));
  expect(await it.print()).toMatchObject({ code: 0, stderr: expect.stringContaining("The catalog is off") });
  expect([lastText(it.last()), toolNames(it.last()).includes("weather")]).toEqual(["theirs", true]);
});

const reread = (turns) =>
  turns.slice(1).map(({ cachedTokens }, at) => Math.max(0, turns[at].promptTokens - cachedTokens));
const expectNoReread = (turns) => expect(Math.max(...reread(turns))).toBeLessThan(20);
const systemOf = ({ request }) => request.messages[0].content;

test("a changed system text is told at the end, also across runs of pi, until a compaction", async () => {
  const it = world();
  it.extension(
    "memory",
    'pi.on("before_agent_start", ({ systemPrompt, prompt }) => ({ systemPrompt: systemPrompt + "\\nTopic: " + prompt.slice(0, 3) }));',
  );
  await it.print(`one ${filler("a", 14000)}`);
  await it.print("two", "--continue");
  expect(it.last().prompt).toMatch(
    /no longer hold:\n~ Topic: one\n.*from now on:\nTopic: two\n<\/system-update>.*\n.*\ntwo/,
  );
  const pi = await it.rpc(["--continue"]);
  await pi.prompt(`six ${filler("b", 9000)}`);
  expectNoReread(it.turns());
  await pi.send({ type: "compact" });
  await pi.prompt("ten");
  expect(systemOf(it.last())).toEndWith("Topic: ten");
  expect(it.last().prompt).not.toContain("system-update");
});

test.each([
  ["the re-read is cheap", 100, 'systemPrompt + "\\n" + prompt.slice(0, 3)'],
  ["most of the text has changed", 9000, "prompt.slice(0, 3)"],
])("the real system text goes at once when %s", async (_, tokens, text) => {
  const it = world();
  it.extension("swap", `pi.on("before_agent_start", ({ systemPrompt, prompt }) => ({ systemPrompt: ${text} }));`);
  const pi = await it.rpc();
  for (const prompt of [`one ${filler("a", tokens)}`, "two"]) await pi.prompt(prompt);
  expect(systemOf(it.last())).toEndWith("two");
  expect(pi.notices()).toEqual(tokens > 1000 ? [expect.stringContaining('the system prompt changed, at "two"')] : []);
});

const MODE = `let isOn = false;
  pi.registerCommand("mode", { handler: async () => {
    isOn = !isOn;
    pi.setActiveTools([...pi.getActiveTools().filter((name) => !/^(write|ls)$/.test(name)), isOn ? "ls" : "write"]);
  } });
  pi.on("before_agent_start", () => (isOn ? { message: { customType: "mode", content: "[READ ONLY]", display: false } } : undefined));
  pi.on("context", ({ messages }) => ({ messages: messages.filter(({ customType }) => isOn || customType !== "mode") }));`;

test("a mode that swaps tools and takes its message back costs no re-read, and a removed tool is refused", async () => {
  const it = world();
  it.extension("mode", MODE);
  const pi = await it.rpc();
  await pi.prompt(filler("a", 9000));
  const outcomes = [];
  for (let round = 0; round < 4; round++) {
    await pi.command("/mode");
    it.replies.push(call("write", { path: "made.txt", content: "x" }), invoke("ls"));
    await pi.prompt("go");
    outcomes.push(
      it
        .turns()
        .slice(-2)
        .map((turn) => !/not found|There is no tool/.test(lastText(turn))),
    );
  }
  expect(outcomes).toEqual([
    [false, true],
    [true, false],
    [false, true],
    [true, false],
  ]);
  expect(it.last().prompt).toMatch(
    /is refused: write[\s\S]*- ls \{[\s\S]*back as declared: write[\s\S]*"\[READ ONLY\]" no longer holds/,
  );
  expectNoReread(it.turns());
});

test("a new tool that no note can offer is read ahead", async () => {
  const it = world();
  it.config({ catalog: { enabled: false } });
  it.extension("mode", MODE);
  const pi = await it.rpc();
  await pi.prompt(filler("a", 9000));
  await pi.command("/mode");
  await until(() => it.warmUps().some((turn) => toolNames(turn).includes("ls")));
  await pi.prompt("go");
  expect(it.last().promptTokens - it.last().cachedTokens).toBeLessThan(60);
});

test("a reminder that moves to the end of each request stays in its first place, once", async () => {
  const it = world();
  it.extension(
    "nag",
    'pi.on("context", ({ messages }) => ({ messages: [...messages, { role: "user", content: "Be brief.", timestamp: 0 }] }));',
  );
  it.replies.push(...Array(3).fill(call("bash", { command: "true" })));
  await it.print(filler("a", 9000));
  expectNoReread(it.turns());
  expect(it.last().prompt.match(/Be brief\./g)).toHaveLength(1);
});

test("a message of the user's that an extension takes out is not kept", async () => {
  const it = world();
  it.extension(
    "redact",
    'pi.on("context", ({ messages }) => ({ messages: messages.filter((message) => messages.length < 5 || !JSON.stringify(message).includes("hunter2")) }));',
  );
  const pi = await it.rpc();
  for (const prompt of [filler("a", 9000), "hunter2", "next"]) await pi.prompt(prompt);
  expect(it.last().prompt).not.toContain("hunter2");
});

/** Starts a child as pi-subagents does: pi as a library, with the parent's provider or with the required extensions. */
const delegate = (loadsRequired) => `add("delegate", { async execute(_id, _args, _signal, _update, ctx) {
  const sdk = await import("@earendil-works/pi-coding-agent");
  const modelRuntime = await sdk.ModelRuntime.create();
  const required = globalThis[Symbol.for("pi-subagents.required-child-extensions.v1")].bySession.get(ctx.sessionManager.getSessionId());
  if (!${loadsRequired}) modelRuntime.registerNativeProvider(ctx.modelRegistry.getRegisteredNativeProvider("strata"));
  const resourceLoader = new sdk.DefaultResourceLoader({ cwd: ctx.cwd, agentDir: sdk.getAgentDir(), noExtensions: true,
    additionalExtensionPaths: ${loadsRequired} ? required.map(({ path }) => path) : [] });
  await resourceLoader.reload();
  const { session } = await sdk.createAgentSession({ modelRuntime, model: ctx.model, resourceLoader, sessionManager: sdk.SessionManager.inMemory() });
  await session.bindExtensions({});
  await session.prompt("child task");
  return say("delegated");
} });`;

test.each([false, true])("a subagent is a conversation of its own (with our extension: %p)", async (loadsRequired) => {
  const it = world({ fork: true });
  it.extension("own", `${TOOL}\n${delegate(loadsRequired)}`);
  const step = call("bash", { command: "seq 1 900" });
  it.replies.push(call("delegate"), step, step, { text: "Child done." });
  await it.print(filler("a", 5000));
  const [first, ...child] = it.turns();
  const last = child.pop();
  expect([child.length, lastText(last), toolNames(child[0]).includes("recall")]).toEqual([
    3,
    "delegated",
    loadsRequired,
  ]);
  expect(
    new Set([first, ...child].map(({ request }) => request.strata_session ?? first.request.strata_session)).size,
  ).toBe(2);
  for (const turns of [child, [first, last]]) expectNoReread(turns);
});

test("a message that an extension puts back is said to hold again", async () => {
  const it = world();
  it.extension(
    "guard",
    `let runs = 0;
    pi.on("before_agent_start", () => void runs++);
    pi.on("context", ({ messages }) => ({ messages: runs === 2 ? messages : [{ role: "user", content: "Never edit.", timestamp: 0 }, ...messages] }));`,
  );
  const pi = await it.rpc();
  for (const prompt of [filler("a", 9000), "two", "three"]) await pi.prompt(prompt);
  expect(it.last().prompt).toMatch(/"Never edit\." no longer holds[\s\S]*"Never edit\." holds again/);
  expectNoReread(it.turns());
});

test("a clone keeps the server's head, and nothing of a branch that was left is sent", async () => {
  const it = world();
  it.extension(
    "own",
    `pi.on("before_agent_start", ({ systemPrompt, prompt }) => ({ systemPrompt: systemPrompt + "\\nTopic: " + prompt.slice(0, 3) }));
    pi.registerCommand("back", { handler: (id, ctx) => ctx.navigateTree(id) });`,
  );
  const pi = await it.rpc();
  for (const prompt of [filler("a", 9000), "two"]) await pi.prompt(prompt);
  await pi.send({ type: "clone" });
  await pi.prompt("three");
  expectNoReread(it.turns());
  const fork = (await pi.entries()).findLast(({ message }) => message?.role === "assistant").id;
  await pi.send({ type: "bash", command: "echo hunter2" });
  await pi.prompt("go on");
  await pi.command(`/back ${fork}`);
  await pi.prompt("go on");
  expect(it.last().prompt).not.toContain("hunter2");
});
