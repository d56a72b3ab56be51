import { expect, test } from "bun:test";
import { call, deadAddress, filler, lastText, MODEL, serve, until, VARIANTS, world } from "../world.ts";

const strataFields = ({ request }) =>
  Object.fromEntries(Object.entries(request).filter(([key]) => key.startsWith("strata_")));
const notes = async (pi) =>
  (await pi.entries()).filter(({ customType }) => customType === "strata-pi.note").map(({ data }) => data.text);

test("discovery leaves out aliases and the image model, and offers images when the server does", async () => {
  const it = world({ aliases: ["gpt-4"], imageModel: true, vision: true, context: 40000 });
  const { models } = await (await it.rpc()).send({ type: "get_available_models" });
  expect(models).toMatchObject([{ provider: "strata", id: MODEL, contextWindow: 40000, input: ["text", "image"] }]);
});

test("the window follows a server that restarts with another, and a dead engine still has one", async () => {
  const it = world();
  it.engine.state = "dead";
  const pi = await it.rpc(["--thinking", "low"]);
  await pi.prompt("one");
  it.engine.options.context = 16384;
  await pi.prompt("two");
  expect(await pi.send({ type: "get_state" })).toMatchObject({ model: { contextWindow: 16384 }, thinkingLevel: "low" });
  expect(pi.notices().join()).toContain("16,384");
  expect(it.last().request.max_completion_tokens).toBe(8192);
});

test("a window that the server has not stated is not guessed silently", async () => {
  const it = world({ fork: true, variants: { ...VARIANTS, q3: { id: "flash-q3", context: null } } });
  expect((await it.run(["--model", "q3", "--", "-p", "hi"])).stderr).toContain("assume");
});

test("thinking levels become efforts and budgets, and the config replaces them", async () => {
  const it = world();
  const sweep = async (levels) => {
    const pi = await it.rpc();
    const seen = [];
    for (const level of levels) {
      await pi.send({ type: "set_thinking_level", level });
      await pi.prompt("hi");
      seen.push([it.last().request.reasoning_effort, it.last().request.reasoning_budget_tokens]);
    }
    return seen;
  };
  expect(await sweep(["off", "minimal", "low", "medium", "high", "xhigh"])).toEqual([
    ["none", undefined],
    ["low", 1024],
    ["low", undefined],
    ["medium", undefined],
    ["high", undefined],
    ["high", undefined],
  ]);
  it.write("strata.json", { reasoning: { low: "medium" }, reasoningBudgetTokens: { high: 3000 } });
  expect(await sweep(["minimal", "low", "high"])).toEqual([
    ["low", undefined],
    ["medium", undefined],
    ["high", 3000],
  ]);
});

test("earlier reasoning is replayed unchanged, so a new message reads only itself", async () => {
  const it = world();
  it.replies.push(
    { thinking: "First I look.", ...call("bash", { command: "true" }) },
    { thinking: "Now I know.", text: "Done." },
  );
  const pi = await it.rpc();
  await pi.prompt("one");
  await pi.prompt("two");
  expect(it.last().request.messages.flatMap((message) => message.reasoning_content ?? [])).toEqual([
    "First I look.",
    "Now I know.",
  ]);
  expect(it.last().promptTokens - it.last().cachedTokens).toBeLessThan(25);
});

test("main turns, summaries and side calls each carry their own fields", async () => {
  const it = world({ fork: true });
  it.config({ strata: { prefix: "system", priority: 3, warm: false }, compaction: { route: "pi" } });
  it.extension(
    "side",
    `pi.registerCommand("side", { handler: async (_, ctx) => {
    await ctx.modelRegistry.complete(ctx.model, { messages: [{ role: "user", content: "recap", timestamp: 1 }] });
  } });`,
  );
  const pi = await it.rpc();
  const { sessionId } = await pi.send({ type: "get_state" });
  const shared = { strata_session: sessionId, strata_priority: 3 };
  const main = { ...shared, strata_yield_tools: ["subagent"], strata_prefix: { messages: 1 } };
  for (const tag of ["a", "b", "c"]) await pi.prompt(filler(tag, 5000));
  expect(strataFields(it.last())).toEqual(main);
  await pi.command("/side");
  expect(strataFields(it.last())).toEqual({ ...shared, strata_checkpoint: false });
  await pi.send({ type: "compact" });
  expect(strataFields(it.last())).toEqual({ ...shared, strata_checkpoint: false, strata_yield: true });
  expect(it.last().request.reasoning_effort).toBe("low");
  await pi.prompt("after");
  expect(strataFields(it.last())).toEqual({ ...main, strata_drop: true });
  await pi.command("/strata prefix off");
  await pi.command("/strata priority off");
  await pi.prompt("again");
  expect(Object.keys(strataFields(it.last()))).toEqual(["strata_session", "strata_yield_tools"]);
});

test("--strata-priority outranks the config, and session: false sends no session", async () => {
  const it = world({ fork: true });
  it.write("strata.json", { priority: 3, session: false });
  await it.print("hi", "--strata-priority", "-5");
  expect(strataFields(it.last())).toEqual({ strata_priority: -5 });
});

test("a request to another provider is not changed", async () => {
  const [it, other] = [world(), world()];
  it.write("models.json", {
    providers: { cloud: { baseUrl: other.baseUrl, api: "openai-completions", apiKey: "k", models: [{ id: "big" }] } },
  });
  it.config({ strata: { priority: 1 } });
  await (await it.rpc(["--model", "cloud/big"])).prompt("hi");
  expect(
    other.asked.map((request) => Object.keys(request).filter((key) => /^strata_|return_progress/.test(key))),
  ).toEqual([[]]);
  expect(it.asked).toEqual([]);
});

test("a key saved by /login serves the probe and print mode, at its own address only", async () => {
  const [it, other] = [world({ apiKey: "sk-login" }), world({ apiKey: "sk-login" })];
  it.write("auth.json", { strata: { type: "api_key", key: "sk-login", env: { STRATA_BASE_URL: it.baseUrl } } });
  expect((await it.print()).stdout).toBe("ok\n");
  expect((await it.run(["--base-url", other.baseUrl])).stderr).toContain("none is set for this address");
});

test("picking a variant loads it and is noted outside the prompt; a restored session loads nothing", async () => {
  const it = world({ fork: true, variants: VARIANTS, loadMs: 50 });
  const pi = await it.rpc();
  await pi.send({ type: "set_model", provider: "strata", modelId: "flash-q3" });
  await until(async () => (await notes(pi)).length === 2);
  await pi.prompt("hi");
  expect(await notes(pi)).toEqual([
    "Strata: switching from q2 to q3.",
    expect.stringContaining("switched from q2 to q3"),
  ]);
  expect(it.last().prompt).not.toContain("from q2");
  await pi.close();

  await it.engine.load("q2");
  const resumed = await it.rpc(["--continue", "--model", "strata/flash-q3"]);
  await resumed.prompt("more");
  expect((await notes(resumed)).slice(2)).toEqual([
    "Strata: waiting for the server to switch from q2 to q3.",
    expect.stringContaining("waited"),
  ]);
});

test("switchOnSelect: false leaves the switch to /strata load", async () => {
  const it = world({ fork: true, variants: VARIANTS });
  it.config({ strata: { switchOnSelect: false, warm: false } });
  const pi = await it.rpc();
  await pi.send({ type: "set_model", provider: "strata", modelId: "flash-q3" });
  expect(await pi.command("/strata models")).toContain("flash-q3: q3, window 32,768, not loaded");
  await pi.command("/strata load q3");
  expect(await pi.command("/strata status")).toContain("flash-q3: q3, window 32,768, loaded");
  expect(await pi.command("/strata load q9")).toContain("q2 (flash-q2), q3 (flash-q3)");
  expect(await pi.command("/strata priority 99")).toContain("-20 to 19");
});

const FAULTS = [
  [
    "a 429",
    { error: { status: 429, message: "the inference admission limit is full; retry later", retryAfter: 1 } },
    "admission limit",
  ],
  ["a 503", { error: { status: 503, message: "this instance is draining" } }, "draining"],
  ["an error frame", { breaks: "error frame" }, "stopped unexpectedly"],
  ["a stream with no finish", { breaks: "closed" }, "broke off"],
  ["a reply that is all thinking", { thinking: "Hmm." }, "only thought"],
];

test.each(FAULTS)("%s is retried, and ends in exit 1 with its cause when retries run out", async (_, fault, cause) => {
  const it = world();
  it.replies.push(fault, { text: "Recovered." }, ...Array(10).fill(fault));
  expect(await it.print()).toMatchObject({ stdout: "Recovered.\n", code: 0 });
  const { code, stdout, stderr } = await it.print();
  expect([code, stdout, it.asked.length]).toEqual([1, "", 6]);
  expect(stderr).toContain(cause);
});

test("an engine that is starting is waited for, past pi's retries", async () => {
  const it = world();
  it.write("settings.json", { retry: { enabled: false } });
  it.replies.push(() => {
    it.engine.state = "unloaded";
    setTimeout(() => it.engine.load(), 300);
    return { error: { status: 503, message: "the engine is starting (a minute or two); try again shortly" } };
  });
  expect((await it.print()).stdout).toBe("ok\n");
});

test.each([
  "request exceeds the context window: prompt (65600 tokens) leaves no room to answer in the context (65536); requests are never truncated",
  "prompt (65500 tokens) + max tokens (900) exceeds the context (65536); requests are never truncated",
  "prompt (65500 tokens) leaves 28 of the 65536-token context",
  "prompt (65500 tokens) + max_new (900) exceeds the context (65536)",
])("an overflow is compacted and retried: %s", async (message) => {
  const it = world();
  const pi = await it.rpc();
  for (const tag of ["a", "b", "c"]) await pi.prompt(filler(tag, 6000));
  it.replies.push({ error: { status: 400, message } }, { text: "Recovered." });
  await pi.prompt("more");
  expect(await pi.send({ type: "get_last_assistant_text" })).toEqual({ text: "Recovered." });
  expect(await pi.compactions()).toHaveLength(1);
});

test.each(["off", "old"])("a cap that is too large is lowered without compacting, fitting %s", async (fitMaxTokens) => {
  const it = world({ fitMaxTokens });
  it.replies.push({
    error: {
      status: 400,
      message: "prompt (40000 tokens) + max tokens (32768) exceeds the context (65536); requests are never truncated",
    },
  });
  const pi = await it.rpc();
  await pi.prompt("hi");
  expect(it.last().request.max_completion_tokens).toBe(65536 - 8 - 40000);
  await pi.prompt(filler("dense", 38000));
  expect(lastText(it.last())).toContain("dense line 1900");
  expect(await pi.compactions()).toEqual([]);
});

test("an overflow that compaction cannot cure ends print mode with exit 1", async () => {
  const it = world();
  it.replies.push(
    ...Array(5).fill({
      error: { status: 400, message: "prompt (70000 tokens) + max tokens (9) exceeds the context (65536)" },
    }),
  );
  const { code, stderr } = await it.print();
  expect(code).toBe(1);
  expect(stderr).toContain("exceeds the context window");
});

test("a silent server is waited for past pi's idle limit, and an abort cancels the wait", async () => {
  const it = world();
  it.write("settings.json", { httpIdleTimeoutMs: 100, retry: { enabled: false, provider: { timeoutMs: 100 } } });
  it.config({ strata: { warm: false } });
  Object.assign(it.engine, { state: "unloaded" }).options.loadMs = 700;
  it.replies.push({ text: "Slow." }, { text: "Never.", holdMs: 50_000 });
  const pi = await it.rpc();
  await pi.prompt("one");
  expect(await pi.send({ type: "get_last_assistant_text" })).toEqual({ text: "Slow." });
  const run = pi.prompt("two");
  await until(() => it.engine.inFlight === 1);
  await pi.send({ type: "abort" });
  await run;
  await until(() => it.served.at(-1).finish === "cancelled");
});

test.each([
  ["a 401", async () => world({ apiKey: "right" }).baseUrl, /401.*STRATA_API_KEY.*apiKey/],
  [
    "a 403",
    async () => serve(() => Response.json({ error: { message: "Host is not allowed" } }, { status: 403 })),
    /403.*allowed_hosts/,
  ],
  ["a web page", async () => serve(() => new Response("<html>")), /not Strata.*web page/],
  ["another product", async () => serve(() => Response.json({ data: [] })), /not Strata.*another product/],
  ["an endless reply", async () => serve(() => new Response("x".repeat(5 * 2 ** 20))), /limit of 4 MiB/],
  [
    "escape codes and an echoed key",
    async () => serve(() => new Response("\x1b[2J sk-wrong", { status: 500 })),
    /\\u001b\[2J \[key\]/,
  ],
  ["nothing", deadAddress, /Cannot reach/],
])("%s at the address is named, with exit 1", async (_, address, message) => {
  const { code, stderr } = await world().run(["--base-url", await address(), "--", "-p", "hi"], {
    STRATA_API_KEY: "sk-wrong",
  });
  expect([code, stderr.trim().split("\n").length]).toEqual([1, 1]);
  expect(stderr).toMatch(message);
});

test("a new session stays on the loaded variant with the config's priority, and a resumed one keeps its own variant", async () => {
  const it = world({ fork: true, variants: VARIANTS });
  const pi = await it.rpc();
  await pi.command("/strata load q3");
  await pi.command("/strata priority 7");
  await pi.send({ type: "new_session" });
  await pi.prompt("hi");
  expect([it.last().request.model, it.last().request.strata_priority]).toEqual(["flash-q3", undefined]);
  await pi.close();

  await it.engine.load("q2");
  const resumed = await it.rpc(["--continue"]);
  await resumed.prompt("more");
  expect(it.last().request.model).toBe("flash-q3");
  expect((await notes(resumed)).at(-2)).toBe("Strata: waiting for the server to switch from q2 to q3.");
});

test("a key that /login left behind in strata.json does not go to the new server", async () => {
  const it = world({ apiKey: "sk-old" });
  it.write("strata.json", { baseUrl: it.baseUrl, apiKey: "sk-old", apiKeyFor: await deadAddress() });
  expect((await it.print()).stderr).toContain("none is set for this address");
});

test("control characters in a reply are printed as text", async () => {
  const it = world();
  it.replies.push({ text: "a\x1b]2;title\x07b" });
  expect((await it.print()).stdout).toBe("a\\u001b]2;title\\u0007b\n");
});
