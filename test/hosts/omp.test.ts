import { expect, test } from "bun:test";
import { join } from "node:path";
import { registerInOmp } from "../../src/hosts/omp/register.ts";
import { filler, MODEL, serve, until, world } from "../world.ts";

/** A stand-in for OMP's API. scripts/check-omp.ts runs the same adapter in the real one. */
async function omp(it, settings = {}) {
  const all = { "compaction.methodOrder": ["remote", "soft"], ...settings };
  const [handlers, commands, providers, notices, compactions] = [{}, {}, {}, [], []];
  const branchEntries = ["Never push.", ...["a", "b", "c", "d"].map((tag) => filler(tag, 6000))].flatMap(
    (content, index) => [
      { type: "message", id: `u${index}`, message: { role: "user", content } },
      { type: "message", id: `a${index}`, message: { role: "assistant", content: [{ type: "text", text: "ok" }] } },
    ],
  );
  const ctx = {
    ...{
      hasUI: true,
      mode: "tui",
      ui: { notify: (text) => notices.push(text) },
      model: { provider: "strata", id: MODEL, contextWindow: 65536 },
    },
    sessionManager: { getBranch: () => branchEntries, getSessionId: () => "session" },
    ...{ isIdle: () => true, getSystemPrompt: () => ["System."], getContextUsage: () => ({ tokens: 40000 }) },
    compact: async () => compactions.push("asked"),
  };
  const api = {
    pi: { getAgentDir: () => it.agent, settings: { get: (key) => all[key], isConfigured: (key) => key in all } },
    on: (event, handler) => Object.assign(handlers, { [event]: handler }),
    registerCommand: (name, command) => Object.assign(commands, { [name]: command }),
    registerProvider: (name, config) => Object.assign(providers, { [name]: config }),
    registerTool() {},
    getThinkingLevel: () => "low",
  };
  await registerInOmp(api, { lockFile: join(it.agent, "lock.json"), cwd: it.project, env: it.env });
  const emit = (event, data) => handlers[event](data, ctx);
  return {
    ...{ emit, providers, compactions },
    compact: () => emit("session_before_compact", { preparation: { tokensBefore: 1 }, branchEntries }),
    command: (line) => commands.compaction.handler(line, ctx).then(() => notices.at(-1)),
  };
}

test("context-full compacts with the digest; another strategy is left alone, and status says so", async () => {
  expect((await (await omp(world())).compact()).compaction.summary).toContain("> Never push.");
  const other = await omp(world(), { "compaction.methodOrder": ["handoff", "remote", "soft"] });
  expect(await other.compact()).toBeUndefined();
  expect(await other.command("status")).toContain("strategy is handoff");
});

test("relace-compact-pi's plugin settings choose Relace, and a project may tune it but not redirect it", async () => {
  const it = world();
  const seen = [];
  const service = (name) =>
    serve((request) => {
      seen.push([name, request.headers.get("authorization")]);
      return Response.json({ messages: [{ role: "user", content: "short" }] });
    });
  it.write("lock.json", {
    settings: { "relace-compact-pi": { "relace.apiKey": "rlc-user", "relace.endpoint": service("user's") } },
  });
  const overrides = {
    "relace.endpoint": service("project's"),
    "relace.apiKey": "rlc-project",
    "relace.targetPercent": 21,
  };
  it.write(join(it.project, ".claude/plugin-overrides.json"), { settings: { "relace-compact-pi": overrides } });
  const host = await omp(it);
  expect((await host.compact()).compaction.details.route).toBe("relace");
  expect(seen).toEqual([["user's", "Bearer rlc-user"]]);
  expect(await host.command("target")).toContain("21%");
});

test("a command saves beside the other plugins' settings, and does not choose Relace", async () => {
  const it = world();
  it.write("lock.json", { plugins: { other: {} } });
  await (await omp(it)).command("target 20");
  expect(it.json("lock.json").plugins).toEqual({ other: {} });
  expect(await (await omp(it)).command("status")).toMatch(/route local[\s\S]*Target: 20%/);
});

test("OMP's own idle settings outrank the plugin's", async () => {
  const it = world();
  it.write("lock.json", {
    settings: { "strata-pi": { "relace.idleTimeoutSeconds": 900, "relace.idleMode": "backgroundAuto" } },
  });
  expect(await (await omp(it, { "compaction.idleEnabled": false })).command("status")).toContain("Idle: off");
  const host = await omp(it, { "compaction.idleEnabled": true, "compaction.idleTimeoutSeconds": 0.01 });
  host.emit("agent_end");
  await until(() => host.compactions.length === 1);
});

test("the provider lists the server's models and adds Strata's fields to their requests only", async () => {
  const host = await omp(world());
  expect(host.providers.strata.models).toMatchObject([{ id: MODEL, contextWindow: 65536 }]);
  const payload = { model: MODEL, messages: [], tools: [{ function: { name: "read" } }] };
  expect(host.emit("before_provider_request", { payload })).toMatchObject({
    strata_session: "session",
    reasoning_effort: "low",
  });
  expect(host.emit("before_provider_request", { payload: { ...payload, model: "other" } })).toBeUndefined();
});
