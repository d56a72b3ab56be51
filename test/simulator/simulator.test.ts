import { expect, test } from "bun:test";
import { readSeconds } from "../../src/server/speed.ts";
import { filler, world } from "../world.ts";

const system = (tokens) => ({ role: "system", content: filler("system", tokens) });
const user = (content) => ({ role: "user", content });
const OK = { role: "assistant", content: "ok" };

function client(options) {
  const it = world(options);
  const post = (body, headers) =>
    fetch(`${it.baseUrl}/chat/completions`, { method: "POST", body: JSON.stringify(body), headers });
  return { post, ask: async (messages, more) => (await (await post({ messages, ...more })).json()).timings };
}

test("the cost model is the smaller of two lines", () => {
  expect([0, 1100, 24000].map((tokens) => readSeconds(tokens))).toEqual([0.5, 1.5, 11.45]);
});

test("a request resumes only from a saved state: the live one, a turn's, or a root of 2,048 tokens", async () => {
  const { ask } = client();
  const first = [system(3000), user(filler("a", 1000))];
  expect((await ask(first)).cache_n).toBe(0);
  expect((await ask([...first, OK, user("more")])).prompt_n).toBeLessThan(20);
  expect((await ask([...first, { role: "assistant", content: "edited" }, user("more")])).cache_n).toBeWithin(
    4000,
    4100,
  );
  expect((await ask([system(3000), user(`${filler("a", 1000)}!`)])).cache_n).toBeWithin(3000, 3100);
  expect((await ask(first, { reasoning_effort: "low" })).cache_n).toBe(0);

  await ask([system(1000), user("a")]);
  expect((await ask([system(1000), user("b")])).cache_n).toBe(0);
  await ask([system(1000)]);
  expect((await ask([system(1000), user("c")])).cache_n).toBeGreaterThan(1000);
});

test.each([
  [true, 2000],
  [false, 0],
])("with parking %j, an unrelated request leaves at least %j tokens of a conversation", async (parking, cached) => {
  const { ask } = client({ parking });
  const first = [user(filler("a", 2000))];
  await ask(first);
  await ask([user("unrelated")], { strata_checkpoint: false });
  expect((await ask([...first, OK, user("more")])).cache_n).toBeWithin(cached, cached * 1.1 + 1);
});

test("a one-shot leaves no state, and only the fork checks its own fields", async () => {
  const [upstream, fork] = [client(), client({ fork: true })];
  await upstream.ask([user("a")], { strata_checkpoint: false });
  expect((await upstream.ask([user("a"), OK, user("b")])).cache_n).toBe(0);
  const body = { messages: [user("a")], strata_priority: "high" };
  expect([(await upstream.post(body)).status, (await fork.post(body)).status]).toEqual([200, 400]);
});

test("the context limit, the key and the host are enforced", async () => {
  const { error } = await (await client({ context: 1000 }).post({ messages: [user(filler("a", 1000))] })).json();
  expect(error.message).toMatch(/leaves no room to answer in the context \(1000\); requests are never truncated/);
  expect((await client({ apiKey: "k" }).post({})).status).toBe(401);
  expect((await client().post({}, { host: "gpu.example" })).status).toBe(403);
});
