import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { sample } from "../samples.ts";
import { call, filler, heavy, lastText, ROOT, until, world } from "../world.ts";

const DENSE = ["log", "csv", "base64"].flatMap((kind) => [33_000, 45_000].map((chars) => [kind, chars]));

test.each(DENSE)("at 32K a run finishes after %s of %d characters, read or pasted", async (kind, chars) => {
  const it = world({ context: 32768 });
  it.write(join(it.project, "data.txt"), sample(kind, chars));
  it.replies.push(call("read", { path: "data.txt" }), { text: "Finished." });
  expect(await it.print()).toMatchObject({ stdout: "Finished.\n", code: 0 });
  expect(await it.print(`Sum this up.\n${sample(kind, chars)}`)).toMatchObject({ stdout: "ok\n", code: 0 });
  expect(it.last().prompt).toContain("Sum this up.");
});

test("a reply that runs into the window's end is written again after a compaction", async () => {
  const it = world({ context: 16384 });
  const answer = { text: sample("chinese", 9000) };
  it.replies.push(answer, answer);
  await it.print(sample("chinese", 15_000));
  expect(it.turns().map(({ finish }) => finish)).toEqual(["length", "stop"]);
});

test("usage that a tool's result carries is not taken for the conversation's", async () => {
  const it = world();
  const usage = { input: 60000, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 60000, cost: { total: 0 } };
  it.extension(
    "delegate",
    `pi.registerTool({ name: "delegate", description: "d", parameters: { type: "object" },
      execute: async () => ({ content: [{ type: "text", text: "Done." }], usage: ${JSON.stringify(usage)} }) });`,
  );
  const pi = await it.rpc();
  await pi.prompt(filler("a", 4000));
  it.replies.push(call("delegate"));
  await pi.prompt("go");
  expect([lastText(it.last()), await pi.compactions()]).toEqual(["Done.", []]);
});

test("beside a huge AGENTS.md short turns do not compact, and the user is told what fills the window", async () => {
  const it = world({ context: 32768 });
  it.write(join(it.project, "AGENTS.md"), filler("rule", 22000));
  const pi = await it.rpc();
  for (let round = 0; round < 8; round++) await pi.prompt(filler("short", 100));
  expect(await pi.compactions()).toEqual([]);
  expect(pi.notices()).toEqual([expect.stringMatching(/take about 2\d,\d{3} of the window's.*AGENTS\.md 2\d,\d{3}/)]);
});

test("with no gain to be had, even a threshold that is passed compacts nothing", async () => {
  const it = world();
  it.config({ compaction: { threshold: 500 } });
  const pi = await it.rpc();
  for (let round = 0; round < 3; round++) await pi.prompt("A few words.");
  expect(await pi.compactions()).toEqual([]);
});

test("when the user stops the reading of a wrong result, that result makes way and earlier work stays", async () => {
  const it = world({ context: 32768 });
  const names = ["a", "b", "c", "d"];
  for (const name of names) it.write(join(it.project, name), filler(name, 2000));
  it.write(join(it.project, "wrong"), filler("wrong", 14000));
  it.replies.push(...[...names, "wrong"].map((path) => call("read", { path })), { text: "Never.", holdMs: 50_000 });
  const pi = await it.rpc();
  const run = pi.prompt("Study these.");
  await until(() => it.replies.length === 0);
  await pi.send({ type: "abort" });
  await run;
  await pi.prompt("Not that one.");
  for (const name of names) expect(it.last().prompt).toContain(filler(name, 2000));
  expect(it.last().promptTokens).toBeLessThan(12000);
  expect(await pi.compactions()).toEqual([]);
});

test("with no idle key set, a pause on a local model compacts only above the threshold", async () => {
  const pi = await world().rpc();
  expect(await pi.command("/compaction status")).toContain(
    "Idle: after 600 s, backgroundAuto, only above the threshold",
  );
});

test("after a compaction pi's count of the context is the warm-up's", async () => {
  const it = world();
  const pi = await it.rpc();
  for (const tag of ["a", "b", "c"]) await pi.prompt(filler(tag, 5000));
  const before = it.warmUps().length;
  await pi.send({ type: "compact" });
  await until(() => it.warmUps().length > before);
  const shown = async () => (await pi.send({ type: "get_session_stats" })).contextUsage.tokens;
  await until(async () => (await shown()) === it.warmUps().at(-1).promptTokens);
});

test.each(["json", "ts"])(
  "as in plain pi, a toggle ends with the session and a reload reads the %s config again",
  async (ending) => {
    const it = world();
    heavy(it);
    const configure = (maxTokens) =>
      it.write(
        `strata-pi.config.${ending}`,
        `${ending === "ts" ? "export default " : ""}{"strata": {"maxTokens": ${maxTokens}}}`,
      );
    configure(1111);
    const pi = await it.rpc();
    await pi.command("/catalog toggle");
    await pi.send({ type: "new_session" });
    await pi.prompt("hi");
    expect(it.last().prompt).not.toContain("household");
    configure(2222);
    await pi.command("/catalog reload");
    await pi.prompt("hi");
    expect(it.turns().map(({ request }) => request.max_completion_tokens)).toEqual([1111, 2222]);
  },
);

test("a session that the first release wrote resumes with the prompt that it had, and recall reaches all of it", async () => {
  const it = world();
  heavy(it);
  const fixture = (name) => readFileSync(join(ROOT, "test/fixtures/format-1", name), "utf8");
  const file = it.write("../old.jsonl", fixture("session.jsonl").replaceAll("/project", it.project));
  it.replies.push(call("recall", { query: "hidden port" }));
  await it.print("Go on.", "--session", file);
  expect(it.turns()[0].request.messages.slice(1)).toEqual(JSON.parse(fixture("messages.json")));
  expect(lastText(it.last())).toContain("4217");
});
