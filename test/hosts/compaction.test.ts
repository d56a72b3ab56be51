import { expect, test } from "bun:test";
import { join } from "node:path";
import { call, filler, lastText, MODEL, PIXEL, world } from "../world.ts";

const RULE = "Never commit or push without asking me first.";
const dump = (tag, tokens) => ({ name: tag, result: filler(tag, tokens) });

/** Four messages of 3,000 tokens, the first with a rule and a fact. */
async function chat(pi) {
  await pi.prompt(`${RULE}\n${filler("first", 1500)}\nthe hidden port is 4217\n${filler("first again", 1500)}`);
  for (const tag of ["second", "third", "fourth"]) await pi.prompt(filler(tag, 3000));
}

test("a run that ends above the threshold compacts with no model call, and keeps rules every time", async () => {
  const it = world({ context: 16384 });
  const pi = await it.rpc();
  await pi.prompt(RULE);
  for (let round = 0; round < 12; round++) await pi.prompt(filler(`round${round}`, 3000));
  const compactions = await pi.compactions();
  expect(compactions.length).toBeGreaterThan(3);
  for (const { summary } of compactions) expect(summary).toContain(`> ${RULE}`);
  expect(it.turns()).toHaveLength(13);
  expect(
    Math.min(
      ...it
        .turns()
        .slice(1)
        .map(({ promptTokens }) => promptTokens),
    ),
  ).toBeGreaterThan(16384 * 0.12);
});

test.each([[[]], [["--mode", "json"]]])(
  "a tool loop compacts midway, with no user message, and finishes %j",
  async (mode) => {
    const it = world({ context: 16384 });
    it.config({ compaction: { limitOutput: false } });
    it.tools([dump("dump", 3000)]);
    it.replies.push(...Array(12).fill(call("dump")), { text: "Finished." });
    const { stdout, code } = await it.print(RULE, ...mode);
    expect([code, stdout.includes("Finished."), it.asked.length]).toEqual([0, true, 13]);
    expect(it.last().prompt).toContain(`> ${RULE}`);
    for (const turn of it.turns().slice(1)) {
      expect(lastText(turn)).toBe(filler("dump", 3000));
      expect(turn.request.max_completion_tokens).toBeGreaterThan(3500);
    }
  },
);

test("pi's reserve, when it is larger than the window, does not compact at every turn, and 4K is said to be too small", async () => {
  const it = world({ context: 8192 });
  it.write("settings.json", {
    compaction: { modelOverrides: { [`strata/${MODEL}`]: { reserveTokens: 16384, keepRecentTokens: 100 } } },
  });
  const pi = await it.rpc();
  for (let round = 0; round < 6; round++) await pi.prompt(filler("short", 400));
  expect(pi.events.filter(({ type }) => type === "compaction_start").length).toBeGreaterThan(3);
  expect(await pi.compactions()).toEqual([]);
  expect((await world({ context: 4096 }).print()).stderr).toMatch(/4,096 tokens is too small.*--max-context/);
});

test("a tool result larger than the window is cut with a pointer, and recall pages through all of it", async () => {
  const it = world({ context: 16384 });
  it.tools([dump("huge", 20000)]);
  const pages = [];
  const follow = (request) => {
    const text = lastText({ request });
    const id = /\{"id": "([^"]+)"\}/.exec(text)?.[1];
    if (text.startsWith("[huge result")) pages.push(text.split("\n").slice(1, -1).join("\n"));
    return id ? call("recall", { id }) : { text: "Read it all." };
  };
  it.replies.push(call("huge"), ...Array(30).fill(follow));
  expect(await it.print()).toMatchObject({ stdout: "Read it all.\n", code: 0 });
  expect(pages.join("")).toBe(filler("huge", 20000));
});

test("a message larger than the window is answered, with its rule", async () => {
  const it = world({ context: 16384 });
  expect(await it.print(`${filler("a", 9000)}\n${RULE}\n${filler("b", 9000)}`)).toMatchObject({
    stdout: "ok\n",
    code: 0,
  });
  expect(it.last().prompt).toContain(RULE);
});

test("a message that would overfill the window makes room first", async () => {
  const it = world({ context: 32768 });
  const pi = await it.rpc();
  await chat(pi);
  await pi.prompt(filler("paste", 16000));
  expect(lastText(it.last())).toBe(filler("paste", 16000));
  expect((await pi.entries()).filter(({ message }) => message?.stopReason === "error")).toEqual([]);
});

test("recall finds compacted text after a resume and a fork, but not what another branch holds", async () => {
  const it = world();
  const ask = async (pi, query) => {
    it.replies.push(call("recall", { query }));
    await pi.prompt("look");
    return lastText(it.last());
  };
  const first = await it.rpc();
  await chat(first);
  await first.send({ type: "compact" });
  await first.close();
  const pi = await it.rpc(["--continue"]);
  expect(await ask(pi, "hidden port")).toContain("the hidden port is 4217");
  expect(await ask(pi, "fourth")).toContain("fourth line");
  const { messages } = await pi.send({ type: "get_fork_messages" });
  await pi.send({ type: "fork", entryId: messages[2].entryId });
  expect(await ask(pi, "hidden port")).toContain("the hidden port is 4217");
  expect(await ask(pi, "fourth")).toContain("Nothing in this session matches");
});

test("the output of a !! command reaches no digest and no recall", async () => {
  const it = world();
  const pi = await it.rpc();
  await pi.send({ type: "bash", command: "echo private_$((6*7))_value", excludeFromContext: true });
  await pi.send({ type: "bash", command: "echo public_$((6*7))_value" });
  await chat(pi);
  await pi.send({ type: "compact" });
  const { id } = (await pi.entries()).find(({ message }) => message?.excludeFromContext);
  it.replies.push(call("recall", { query: "42 value" }), call("recall", { id }));
  await pi.prompt("look");
  expect(it.last().prompt).toContain("public_42_value");
  expect(it.served.map(({ prompt }) => prompt).join()).not.toContain("private_");
});

test("/compact's instructions bring the matching passages into the digest", async () => {
  const pi = await world().rpc();
  await chat(pi);
  const { summary } = await pi.send({ type: "compact", customInstructions: "the hidden port" });
  expect(summary).toMatch(/Kept on request\n.*the hidden port\n.*hidden port is 4217/);
});

test("the model route appends to the cached conversation, and takes instructions", async () => {
  const it = world();
  it.config({ compaction: { route: "model" } });
  const pi = await it.rpc();
  await chat(pi);
  it.replies.push({ text: "We talked." });
  const { summary } = await pi.send({ type: "compact", customInstructions: "mind the port" });
  expect(summary).toStartWith("We talked.");
  expect(summary).toContain(RULE);
  expect(lastText(it.last())).toContain("mind the port");
  expect(it.last().promptTokens - it.last().cachedTokens).toBeLessThan(250);
});

test("pi's route carries the earlier summary forward", async () => {
  const it = world();
  it.config({ compaction: { route: "pi" } });
  const pi = await it.rpc();
  for (const text of ["Summary one.", "Summary two."]) {
    await chat(pi);
    it.replies.push({ text });
    expect((await pi.send({ type: "compact" })).summary).toStartWith(text);
  }
  expect(it.last().prompt).toContain("Summary one.");
});

const BAD_SUMMARIES = [
  ["is cut short", { text: "We tal", finish: "length" }],
  ["is all thinking", { thinking: "Hmm." }],
  ["is no shorter", { text: filler("long", 15000), uncapped: true }],
  [
    "overflows",
    { error: { status: 400, message: "prompt (70000 tokens) + max tokens (9) exceeds the context (65536)" } },
  ],
];
test.each(["model", "pi"].flatMap((route) => BAD_SUMMARIES.map((bad) => [route, ...bad])))(
  "on the %s route, a summary that %s gives way to the digest",
  async (route, _, reply) => {
    const it = world();
    it.config({ strata: { warm: false }, compaction: { route } });
    const pi = await it.rpc();
    await chat(pi);
    it.replies.push(reply);
    expect((await pi.send({ type: "compact" })).summary).toStartWith("Briefing");
    expect(pi.notices().join()).toContain("so the local digest was used");
    expect(it.asked).toHaveLength(5);
  },
);

test("a window so full of thinking that the summary request overflows is still recovered", async () => {
  const it = world({ context: 32768 });
  it.config({ strata: { warm: false }, compaction: { route: "model" } });
  const pi = await it.rpc();
  for (const tokens of [9500, 9500, 11800]) {
    it.replies.push({ thinking: filler("hmm", tokens), text: "Done.", uncapped: true });
    await pi.prompt(RULE);
  }
  expect(pi.notices().join()).toMatch(/exceeds the context window.*local digest was used/);
  await pi.prompt("next");
  expect(it.last().prompt).toMatch(/Briefing[\s\S]*next/);
});

test("a threshold and a target in tokens are honoured", async () => {
  const it = world();
  it.config({ compaction: { threshold: 30000, target: 20000 } });
  const pi = await it.rpc();
  for (let round = 0; (await pi.compactions()).length === 0; round++) await pi.prompt(filler(`round${round}`, 3000));
  await pi.prompt("hi");
  expect(await pi.compactions()).toHaveLength(1);
  expect(it.last().promptTokens).toBeWithin(16000, 20500);
});

test.each([
  ["beforeNextTurn", 0],
  ["backgroundAuto", 1],
])("idle compaction in mode %s, timed by a model glob", async (mode, whileIdle) => {
  const it = world();
  it.config({
    compaction: {
      target: 13000,
      idle: { mode, timeoutSeconds: 0, modelOverrides: { "other/*": 999, "strata/qwen*": 0.7 } },
    },
  });
  // Timers fire in order, so this one reports that the idle timer has had its turn.
  it.extension(
    "later",
    'pi.registerCommand("later", { handler: () => new Promise((done) => setTimeout(done, 800)) });',
  );
  const pi = await it.rpc();
  await chat(pi);
  await pi.command("/later");
  expect(await pi.compactions()).toHaveLength(whileIdle);
  await pi.prompt("back");
  expect(it.last().prompt).toContain("Briefing on the earlier part");
});

test("/compaction shows, saves and overrides its settings, and never turns Relace on", async () => {
  const it = world();
  it.env.RELACE_API_KEY = "rlc-unused";
  it.config({ compaction: { target: "20%" } });
  const pi = await it.rpc();
  expect(await pi.command("/compaction threshold 30,000 tokens")).toContain("now 30,000 tokens");
  expect(await pi.command("/compact-relace target 25")).toContain(
    `${join(it.agent, "strata-pi.config.json")} sets compaction.target`,
  );
  expect(await pi.command("/compaction threshold 10%")).toContain("must be below");
  expect(await pi.command("/compaction target lots")).toContain("is not a size");
  await pi.command("/compaction disable");
  await chat(pi);
  it.replies.push({ text: "pi's own summary." });
  expect((await pi.send({ type: "compact" })).summary).toContain("pi's own summary.");
  await pi.command("/compaction enable");
  expect(it.json("settings.json").relace).toEqual({
    route: "local",
    enabled: true,
    targetPercent: 25,
    pi: { threshold: 30000, thresholdType: "tokens" },
  });

  const next = await it.rpc(["--continue"]);
  expect(await next.command("/compaction status")).toMatch(
    /enabled, route local[\s\S]*Threshold: 30,000 tokens[\s\S]*session: 1/,
  );
  await next.command("/compaction reset");
  expect(await next.command("/compaction")).toMatch(/session: 0\nUsage/);
});

test("a compaction entry of format 1 opens whole", async () => {
  const it = world();
  const at = { timestamp: "2027-01-04T00:00:00.000Z" };
  const history = [
    { role: "user", content: "stored question" },
    { role: "assistant", content: "stored answer" },
  ];
  const details = {
    strataPi: 1,
    route: "relace",
    charsPerToken: 3.6,
    shortened: { b: 600 },
    relace: { preface: "stored preface", history },
    readFiles: [],
    modifiedFiles: [],
  };
  const entries = [
    { type: "session", version: 3, id: "s", cwd: it.project, ...at },
    { type: "message", id: "a", parentId: null, message: { role: "user", content: "old", timestamp: 1 }, ...at },
    {
      type: "message",
      id: "b",
      parentId: "a",
      message: { role: "user", content: filler("kept", 2000), timestamp: 2 },
      ...at,
    },
    {
      type: "compaction",
      id: "c",
      parentId: "b",
      summary: "plain text",
      firstKeptEntryId: "b",
      tokensBefore: 1,
      details,
      ...at,
    },
  ];
  await it.print(
    "hi",
    "--session",
    it.write("../old.jsonl", `${entries.map((entry) => JSON.stringify(entry)).join("\n")}\n`),
  );
  expect(it.last().request.model).toBe(MODEL);
  expect(it.last().prompt).toMatch(
    /stored preface[\s\S]*stored question[\s\S]*stored answer[\s\S]*kept line 0[\s\S]*recall with \{"id": "b"\}/,
  );
});

test("a batch of calls too large to keep in pieces goes to the digest, and the run goes on", async () => {
  const it = world({ context: 8192 });
  it.tools([dump("dump", 300)]);
  it.replies.push({ calls: Array(60).fill(call("dump").calls[0]), uncapped: true }, { text: "Finished." });
  expect(await it.print(RULE)).toMatchObject({ stdout: "Finished.\n", code: 0 });
  expect(it.last().prompt).toContain(RULE);
});

test("a compaction that cannot cut into a large batch still keeps 12% of the window", async () => {
  const it = world({ context: 32768 });
  it.tools([dump("dump", 300)]);
  it.replies.push({ calls: Array(45).fill(call("dump").calls[0]) });
  const pi = await it.rpc();
  for (const text of ["go", "thanks"]) await pi.prompt(text);
  await pi.send({ type: "compact" });
  await pi.prompt("next");
  expect(it.last().promptTokens / 32768).toBeWithin(0.12, 0.35);
});

test("recall brings back an image that was compacted away", async () => {
  const it = world({ vision: true });
  const pi = await it.rpc();
  await Promise.all([
    pi.next(({ type }) => type === "agent_settled"),
    pi.send({ type: "prompt", message: "Match this.", images: [PIXEL] }),
  ]);
  await chat(pi);
  await pi.send({ type: "compact" });
  const { id } = (await pi.entries()).find(({ message }) => message?.role === "user");
  it.replies.push(call("recall", { id }));
  await pi.prompt("look again");
  expect(
    it
      .turns()
      .slice(-2)
      .map(({ request }) => JSON.stringify(request).includes("image_url")),
  ).toEqual([false, true]);
});
