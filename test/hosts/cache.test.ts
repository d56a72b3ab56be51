import { expect, test } from "bun:test";
import { join } from "node:path";
import { readingText } from "../../src/context/progress.ts";
import { RTX_5070 } from "../../src/server/speed.ts";
import { call, filler, heavy, lastText, until, VARIANTS, world } from "../world.ts";

const fresh = ({ promptTokens, cachedTokens }) => promptTokens - cachedTokens;

test("at start-up, after a compaction and on resume, a warm-up leaves the next turn only its own text to read", async () => {
  const it = world({ context: 32768 });
  heavy(it);
  async function expectWarm(pi, total) {
    await until(() => it.warmUps().length === total);
    await pi.prompt("hi");
    const warmed = it.warmUps().at(-1).request;
    expect(it.last().request.messages.slice(0, -1)).toEqual(warmed.messages);
    expect(it.last().request.tools).toEqual(warmed.tools);
    expect(fresh(it.last())).toBeLessThan(20);
  }
  const pi = await it.rpc();
  await expectWarm(pi, 1);
  it.replies.push(call("invoke_tool", { toolId: "weather" }));
  for (const tag of ["a", "b"]) await pi.prompt(filler(tag, 10000));
  await expectWarm(pi, 2);
  await pi.prompt(filler("c", 6000));
  await pi.send({ type: "compact" });
  await expectWarm(pi, 3);
  expect((await pi.entries()).filter(({ message }) => message?.role === "assistant")).toHaveLength(it.turns().length);
  await pi.close();
  it.engine.forget();
  await expectWarm(await it.rpc(["--continue"]), 4);
});

test("no warm-up is sent in print mode, when turned off, or when it would switch a model in use", async () => {
  const [printing, off, other] = [world(), world(), world({ fork: true, variants: VARIANTS })];
  off.config({ strata: { warm: false } });
  other.config({ strata: { model: "q3" } });
  // Timers fire in order, so a warm-up's would have fired before this one lets the session start.
  const slowStart = 'pi.on("session_start", () => new Promise((done) => setTimeout(done, 100)));';
  for (const it of [printing, off, other]) it.extension("slow-start", slowStart);
  const looked = async (it) => (await it.rpc()).command("/strata status");
  const [, ...statuses] = await Promise.all([printing.print(), looked(off), looked(other)]);
  for (const status of statuses) expect(status).toContain("Requests this session: none");
  expect([printing.asked.length, off.asked, other.asked]).toEqual([1, [], []]);
});

test("a warm-up that the next turn does not extend is cancelled", async () => {
  const it = world({
    respond: ({ max_completion_tokens }) => ({ text: "ok", holdMs: max_completion_tokens === 1 ? 50_000 : 0 }),
  });
  it.extension("rewrite", 'pi.on("before_agent_start", () => ({ systemPrompt: "Another prompt." }));');
  const pi = await it.rpc();
  await until(() => it.engine.inFlight === 1);
  await pi.prompt("hi");
  expect(it.served.map(({ finish }) => finish)).toEqual(["cancelled", "stop"]);
});

test("warm-ups learn another extension's steady change, and stop when they do not pay", async () => {
  const misses = async (change) => {
    const it = world({ context: 16384 });
    it.extension(
      "rewrite",
      `pi.on("before_agent_start", (event) => ({ systemPrompt: ${change} + event.systemPrompt }));`,
    );
    const pi = await it.rpc();
    for (let round = 0; round < 4; round++) {
      await until(() => it.warmUps().length > round || pi.notices().join().includes("Warm-ups are off"));
      await Bun.sleep(200);
      await pi.prompt("hi");
      await pi.prompt(filler("big", 9600));
    }
    return it.warmUps().length;
  };
  expect(await misses('"Steady. "')).toBeGreaterThanOrEqual(4);
  expect(await misses("Math.random()")).toBe(2);
});

test("the system prompt is the same however a turn starts", async () => {
  const it = world();
  heavy(it);
  it.extension(
    "nudge",
    'pi.registerCommand("nudge", { handler: async () => pi.sendMessage({ customType: "n", content: "wake up", display: true }, { triggerTurn: true }) });',
  );
  const pi = await it.rpc();
  it.replies.push(call("bash", { command: "true" }));
  await Promise.all([pi.next(({ type }) => type === "agent_settled"), pi.command("/nudge")]);
  await pi.prompt("hi");
  expect(it.turns()).toHaveLength(3);
  expect(new Set(it.turns().map(({ request }) => JSON.stringify([request.messages[0], request.tools]))).size).toBe(1);
});

test("a long read shows its phase, share and time left", async () => {
  const pi = await world().rpc();
  await pi.prompt(filler("big", 20000));
  expect(pi.events.map(({ statusText }) => statusText)).toContainEqual(
    expect.stringMatching(/^Reading the prompt: \d\d% of 2\d,\d{3} tokens, about \d+ s left$/),
  );
  const report = { total: 20000, cache: 4000, processed: 12000, time_ms: 4000 };
  expect(readingText("Reading", { expected: 0, report, elapsedSeconds: 1, speeds: RTX_5070 })).toBe(
    "Reading: 62% of 16,000 tokens, about 3 s left",
  );
});

test("a change of effort is warned of, and each costly miss gets one line with its cause", async () => {
  const it = world();
  const pi = await it.rpc();
  await pi.prompt(filler("big", 9000));
  await pi.send({ type: "set_thinking_level", level: "off" });
  await pi.prompt("free");
  expect(pi.notices()).toEqual([]);
  await pi.send({ type: "set_thinking_level", level: "high" });
  await pi.prompt("costly");
  it.engine.forget();
  await pi.prompt("restarted");
  expect(pi.notices()).toEqual([
    expect.stringContaining("must re-read the whole conversation"),
    expect.stringContaining("the thinking effort changed from none to high"),
    expect.stringContaining("the server lost it"),
  ]);
});

/** A real MCP server, and a way to let it connect and wait until its tool can be found. */
function withMcp(it, exposure) {
  heavy(it);
  const args = [join(import.meta.dir, "mcp-server.ts"), join(it.agent, "go")];
  it.write("mcp.json", { mcpServers: { desk: { command: process.execPath, args, exposure } } });
  return async (pi) => {
    it.write("go", "");
    await until(async () => (await pi.command("/catalog search support ticket")).includes("lookup_ticket"));
  };
}

test.each(["codemode", "deferred"])(
  "an MCP server that connects between two turns costs no re-read: %s",
  async (exposure) => {
    const it = world();
    const connect = withMcp(it, exposure);
    const pi = await it.rpc();
    await pi.prompt(filler("a", 5000));
    await connect(pi);
    it.replies.push(call("invoke_tool", { toolId: "mcp__desk__lookup_ticket" }));
    await pi.prompt("two");
    expect(lastText(it.last())).toContain("Ticket 7 is open.");
    for (const turn of it.turns().slice(1)) expect(fresh(turn)).toBeLessThan(300);
  },
);

test.each(["codemode", "direct"])(
  "with an MCP server, a later start and a resume warm the right prompt: %s",
  async (exposure) => {
    const it = world();
    const connect = withMcp(it, exposure);
    const firstTurn = async (args) => {
      it.engine.forget();
      const before = it.warmUps().length;
      const pi = await it.rpc(args);
      await until(() => it.warmUps().length > before);
      await connect(pi);
      await Bun.sleep(400);
      await pi.prompt("hi");
      await pi.close();
      return fresh(it.last());
    };
    await firstTurn([]);
    expect(await firstTurn([])).toBeLessThan(20);
    expect(await firstTurn(["--continue"])).toBeLessThan(20);
  },
);
