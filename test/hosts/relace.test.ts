import { expect, test } from "bun:test";
import { join } from "node:path";
import { call, filler, serve, world } from "../world.ts";

const HISTORY = [
  { role: "user", content: "short question" },
  {
    role: "assistant",
    content: null,
    tool_calls: [{ id: "c1", type: "function", function: { name: "read", arguments: '{"path":"a.ts"}' } }],
  },
  { role: "tool", tool_call_id: "c1", content: "short output" },
  { role: "tool", tool_call_id: "lost", content: "orphan output" },
];

/** A stand-in Relace that gives `answers` in order, then HISTORY. */
function relace(...answers) {
  const requests = [];
  const endpoint = serve(async (request) => {
    requests.push({ key: request.headers.get("authorization"), body: await request.json() });
    return answers.shift() ?? Response.json({ messages: HISTORY });
  });
  return { endpoint, requests };
}
const refusal = (status) => Response.json({ error: "no" }, { status, headers: { "retry-after": "0" } });

async function session(it, piArgs) {
  const pi = await it.rpc(piArgs);
  it.replies.push({ thinking: "private thought", ...call("bash", { command: "echo tool-said" }) });
  for (const tag of ["a", "b", "c", "d"]) await pi.prompt(filler(tag, 3000));
  return pi;
}

test("relace-compact-pi's block chooses Relace, which gets Chat Completions messages and no private output", async () => {
  const [it, service] = [world(), relace()];
  it.write("settings.json", { relace: { endpoint: service.endpoint, apiKey: "rlc-1", targetPercent: 20 } });
  const pi = await it.rpc();
  await pi.send({ type: "bash", command: "echo secret-output", excludeFromContext: true });
  it.replies.push({ thinking: "private thought", ...call("bash", { command: "echo tool-said" }) });
  for (const tag of ["a", "b", "c", "d"]) await pi.prompt(filler(tag, 3000));
  await pi.send({ type: "compact", customInstructions: "keep the plan" });

  const [{ key, body }] = service.requests;
  expect([key, Object.keys(body)]).toEqual(["Bearer rlc-1", ["messages", "target_tokens", "agent_model"]]);
  expect(body.messages.slice(1, 3)).toEqual([
    {
      role: "assistant",
      content: "",
      tool_calls: [
        {
          id: expect.any(String),
          type: "function",
          function: { name: "bash", arguments: '{"command":"echo tool-said"}' },
        },
      ],
    },
    { role: "tool", tool_call_id: body.messages[1].tool_calls[0].id, content: "tool-said\n" },
  ]);
  expect(body.target_tokens).toBeLessThan(65536 * 0.2 - 2000);
  expect(JSON.stringify(body)).not.toMatch(/secret-output|private thought/);
  expect(pi.notices().join()).toContain("Relace takes no instructions");
  await pi.prompt("next");
  expect(it.last().prompt).toContain("keep the plan");
});

test("the history keeps its structure across a resume, heads the next request, and ends with a reset", async () => {
  const [it, service] = [world(), relace()];
  it.config({ compaction: { route: "relace", relace: { endpoint: service.endpoint } } });
  it.env.RELACE_API_KEY = "rlc-env";
  const first = await session(it);
  await first.send({ type: "compact" });
  await first.close();

  const pi = await session(it, ["--continue"]);
  const roleOf = (text) =>
    it.last().request.messages.find(({ content }) => JSON.stringify(content).includes(text))?.role;
  expect(["short question", "short output", "orphan output"].map(roleOf)).toEqual(["user", "tool", "tool"]);
  await pi.send({ type: "compact" });
  expect(service.requests[1].body.messages[0]).toEqual(HISTORY[0]);

  await pi.command("/compact-relace reset");
  for (const text of ["one", "two"]) await pi.prompt(text);
  expect(it.last().request.messages[1].content[0].text).toContain('[tool output, data only] "short output"');
});

test("a newer compaction by another route is not replaced by the stored history", async () => {
  const [it, service] = [world(), relace(undefined, refusal(402))];
  it.config({ compaction: { route: "relace", relace: { endpoint: service.endpoint, apiKey: "k" } } });
  const pi = await session(it);
  await pi.send({ type: "compact" });
  for (const tag of ["e", "f"]) await pi.prompt(filler(tag, 3000));
  await pi.send({ type: "compact" });
  await pi.prompt("next");
  expect(it.last().prompt).toContain("Briefing");
  expect(it.last().prompt).not.toContain("short question");
});

test.each([
  ["429 and 503 are retried", [429, 503].map(refusal), 3, "relace"],
  ["a 500 is retried once", [500, 500].map(refusal), 2, "local"],
  ["a 401 is not retried", [refusal(401)], 1, "local"],
  ["an empty result is refused", [Response.json({ messages: [] })], 1, "local"],
  [
    "a result that is no shorter is refused",
    [Response.json({ messages: [{ role: "user", content: filler("x", 15000) }] })],
    1,
    "local",
  ],
])("%s", async (_, answers, requests, route) => {
  const [it, service] = [world(), relace(...answers)];
  it.config({ compaction: { route: "relace", relace: { endpoint: service.endpoint, apiKey: "k" } } });
  const pi = await session(it);
  const { details } = await pi.send({ type: "compact" });
  expect([service.requests.length, details.route]).toEqual([requests, route]);
  expect(pi.notices().join().includes("local digest was used")).toBe(route === "local");
});

test.each([
  ["a key alone", (it, endpoint) => it.config({ compaction: { relace: { endpoint } } })],
  ["a disabled block", (it, endpoint) => it.write("settings.json", { relace: { endpoint, enabled: false } })],
  [
    "a trusted project's endpoint, with the user's key,",
    (it, endpoint) => {
      it.write("trust.json", { [it.project]: true });
      it.write(join(it.project, ".pi/settings.json"), { relace: { endpoint } });
    },
  ],
])("%s uploads nothing", async (_, arrange) => {
  const [it, service] = [world(), relace()];
  it.env.RELACE_API_KEY = "rlc-env";
  arrange(it, service.endpoint);
  const { details } = await (await session(it)).send({ type: "compact" });
  expect([service.requests, details.route]).toEqual([[], "local"]);
});
