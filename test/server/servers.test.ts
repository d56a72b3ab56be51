import { expect, test } from "bun:test";
import { join } from "node:path";
import { parseOverflow } from "../../src/server/errors.ts";
import { call, deadAddress, filler, lastText, MODEL, ROOT, serve, until, VARIANTS, world } from "../world.ts";

const fresh = ({ promptTokens, cachedTokens }) => promptTokens - cachedTokens;
const portOf = (address) => new URL(address).port;
const fixture = (name) => Bun.file(join(ROOT, "test/fixtures/llama-cpp", name));

/** No address is set, and the usual ports are replaced by these. */
function searching(it, ...addresses) {
  Object.assign(it.env, { STRATA_BASE_URL: "", STRATA_PI_PORTS: addresses.map(portOf).join() });
}

test("with no address set, the desktop app is found on its usual port, or on the one in its settings", async () => {
  const it = world({ flavor: "app" });
  searching(it, await deadAddress(), it.baseUrl);
  expect(await it.print()).toEqual({ stdout: "ok\n", stderr: "", code: 0 });
  searching(it, await deadAddress());
  expect((await it.print()).stderr).toContain("Cannot reach Strata");
  it.write(join(it.home, ".local/share/strata/shell-prefs.json"), { port: Number(portOf(it.baseUrl)) });
  expect((await it.print()).stdout).toBe("ok\n");
});

test("a found address gets the key only once it has shown itself to be Strata", async () => {
  const it = world({ apiKey: "sk-hush" });
  const keys = [];
  const stranger = serve((request) => {
    keys.push(request.headers.get("authorization"));
    return Response.json({ error: { message: "Invalid API key" } }, { status: 401 });
  });
  it.env.STRATA_API_KEY = "sk-hush";
  searching(it, stranger, it.baseUrl);
  expect((await it.print()).stdout).toBe("ok\n");
  searching(it, stranger);
  expect((await it.print()).stderr).toMatch(/has not shown that it is Strata.*--base-url/);
  expect(new Set(keys)).toEqual(new Set([null]));
});

test.each([
  ["app", "Strata's desktop app"],
  ["llama.cpp", "llama.cpp"],
])("%s serves doctor, models, bench and warm-ups, and says what it lacks", async (flavor, product) => {
  const it = world({ flavor, context: 16384 });
  expect(await it.run(["doctor"])).toMatchObject({ code: 0, stdout: expect.stringContaining(`${product} answers`) });
  expect(JSON.parse((await it.run(["models", "--json"])).stdout)).toMatchObject([{ id: MODEL, window: 16384 }]);
  expect(await it.run(["models", "unload"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`Do that in ${product}`),
  });
  const pi = await it.rpc();
  await until(() => it.warmUps().length === 1);
  await pi.prompt("hi");
  expect(fresh(it.last())).toBeLessThan(20);
  expect(JSON.parse((await it.run(["bench", "--json"])).stdout).speeds.outputPerSecond).toBe(78);
});

test("an app that states no window is not guessed at", async () => {
  const it = world({ flavor: "old app", context: 20000 });
  expect(await it.print()).toMatchObject({ code: 1, stderr: expect.stringContaining("strata.contextWindow") });
  expect((await it.run(["models"])).stdout).toContain("not stated");
  it.config({ strata: { contextWindow: 20000 } });
  expect((await (await it.rpc()).send({ type: "get_state" })).model.contextWindow).toBe(20000);
});

test("an app with several models gets the one that was asked for, and its dead engine is reported", async () => {
  const it = world({ flavor: "app", otherModels: ["second"] });
  await it.run(["--model", "second", "--", "-p", "hi"]);
  expect(it.last().request.model).toBe("second");
  it.engine.state = "dead";
  expect(await it.print()).toMatchObject({ code: 1, stderr: expect.stringContaining("502") });
});

test("llama.cpp gets thinking through its template and none of Strata's fields, and an overflow is cured", async () => {
  const it = world({ flavor: "llama.cpp", context: 32768 });
  const pi = await it.rpc(["--thinking", "minimal"]);
  await pi.prompt(filler("a", 6000));
  expect(it.last().request).toMatchObject({
    chat_template_kwargs: { enable_thinking: true },
    thinking_budget_tokens: 1024,
  });
  await pi.send({ type: "set_thinking_level", level: "off" });
  await pi.prompt(filler("b", 6000));
  expect(it.last().request.chat_template_kwargs).toEqual({ enable_thinking: false });
  it.replies.push({
    error: {
      status: 400,
      message: "request (32800 tokens) exceeds the available context size (32768 tokens), try increasing it",
    },
  });
  await pi.prompt("more");
  expect([(await pi.compactions()).length, lastText(it.last())]).toEqual([1, "more"]);
  expect(JSON.stringify(it.asked)).not.toMatch(/strata_|reasoning_effort/);
});

test("replies captured from a real llama-server give a model, a tool call, usage and an overflow", async () => {
  const it = world();
  const listing = await fixture("models.json").json();
  const props = await fixture("props.json").json();
  props.default_generation_settings.n_ctx = 16384;
  const streams = [fixture("tool-call.sse")];
  it.config({ strata: { warm: false } });
  it.env.STRATA_BASE_URL = serve((request) => {
    const { pathname } = new URL(request.url);
    const page = { "/v1/models": listing, "/props": props }[pathname];
    if (page) return Response.json(page);
    return pathname.endsWith("completions") && streams.length > 0
      ? new Response(streams.pop())
      : new Response("", { status: 404 });
  });
  const pi = await it.rpc();
  await pi.prompt("hi");
  const { message } = (await pi.entries()).find((entry) => entry.message?.role === "assistant");
  expect(message).toMatchObject({ model: listing.data[0].id, stopReason: "toolUse", content: [{ type: "toolCall" }] });
  expect(message.usage.totalTokens).toBeGreaterThan(100);
  const { error } = await fixture("overflow.json").json();
  expect(parseOverflow(error.message)).toEqual({ promptTokens: error.n_prompt_tokens, window: error.n_ctx });
});

test("any other server is refused by name", async () => {
  const other = serve((request) =>
    request.url.endsWith("/v1/models")
      ? Response.json({ data: [{ id: "x", owned_by: "vllm" }] })
      : new Response("", { status: 404 }),
  );
  expect(await world().run(["--base-url", other])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/not Strata.*vllm/),
  });
});

test.each([[undefined], ["llama.cpp"]])(
  "under Qwen's stock template, warm-ups pay at the start and after a run: %s",
  async (flavor) => {
    const it = world({ template: "qwen", flavor });
    it.tools([{ name: "dump", result: filler("dump", 4000) }]);
    const pi = await it.rpc();
    await until(() => it.warmUps().length === 1);
    it.replies.push({ thinking: "First I look.", ...call("dump") }, { thinking: "Now I know.", text: "Done." });
    await pi.prompt("one");
    await until(() => it.warmUps().length === 2);
    await pi.prompt("two");
    expect([fresh(it.turns()[0]), fresh(it.last())].map((tokens) => tokens < 30)).toEqual([true, true]);
  },
);

test("a miss that the template causes is blamed on the template", async () => {
  const it = world({ template: "qwen" });
  it.config({ strata: { warm: false } });
  it.tools([{ name: "dump", result: filler("dump", 4000) }]);
  it.replies.push({ thinking: "First I look.", ...call("dump") }, { text: "Done." });
  const pi = await it.rpc();
  await pi.prompt("one");
  await pi.prompt(filler("two", 500));
  expect(pi.notices()).toEqual([expect.stringContaining("chat template drops earlier thinking")]);
});

test("a summary by a model that thinks at length is not cut short", async () => {
  const it = world();
  it.config({ compaction: { route: "model" } });
  const pi = await it.rpc();
  for (const tag of ["a", "b", "c", "d"]) await pi.prompt(filler(tag, 3000));
  it.replies.push({ thinking: filler("hmm", 9000), text: `We talked.\n${filler("on", 1400)}` });
  expect((await pi.send({ type: "compact" })).details.route).toBe("model");
});

test("an unloaded model starts loading at launch, unless another is in use", async () => {
  const it = world({ fork: true, variants: VARIANTS });
  it.engine.state = "unloaded";
  const pi = await it.rpc();
  await until(() => it.warmUps().length === 1);
  expect(pi.notices()).toEqual([expect.stringContaining("is loading flash-q2")]);

  it.config({ strata: { model: "q3" } });
  expect((await it.rpc()).notices()).toEqual([]);
  it.engine.lastRequestAt -= 3600;
  expect((await it.rpc()).notices()).toEqual([expect.stringContaining("is loading flash-q3")]);
  await until(() => it.engine.active === "q3");
});

test("a server that saves its slot keeps the conversation over an unload", async () => {
  const it = world({ savesSlots: true });
  await it.print(filler("a", 3000));
  await it.run(["models", "unload"]);
  await it.run(["models", "load", MODEL]);
  await it.print("more", "--continue");
  expect(fresh(it.last())).toBeLessThan(30);
});

test("doctor says how much RAM parking needs, and how much is free", async () => {
  expect((await world({ parking: false }).run(["doctor"])).stdout).toMatch(/about 5 GiB of RAM.*3\.2 GiB is free/);
});
