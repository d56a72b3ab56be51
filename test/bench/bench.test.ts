import { expect, test } from "bun:test";
import { join } from "node:path";
import { afterPause } from "../../src/bench/clock.ts";
import { filler, world } from "../world.ts";

/** Six requests of five tool calls each. Every call would leave a file behind if it ran, and names an early fact. */
function recording(it) {
  const lines = [{ type: "session", timestamp: new Date(0).toISOString() }];
  let now = 0;
  const add = (message, seconds = 1) => {
    now += seconds * 1000;
    lines.push({ type: "message", timestamp: new Date(now).toISOString(), message });
  };
  for (let run = 0; run < 6; run++) {
    add({ role: "user", content: `/request ${run}` }, 60);
    for (let step = 0; step < 5; step++) {
      const id = `${run}-${step}`;
      const command = `touch '${join(it.agent, "ran")}' ${run === 5 ? "earlyFact" : ""}`;
      add({
        role: "assistant",
        content: [{ type: "toolCall", id, name: step ? "bash" : "unheard_of", arguments: { command } }],
      });
      add({
        role: "toolResult",
        toolCallId: id,
        content: [{ type: "text", text: `${run === 0 ? "earlyFact" : ""} ${filler(id, 1500)}` }],
      });
      if (run === 1 && step === 2) add({ role: "user", content: "a word in the middle" });
    }
    add(
      run === 2
        ? { role: "assistant", content: [], stopReason: "aborted" }
        : { role: "assistant", content: [{ type: "text", text: "Done." }] },
    );
  }
  return lines.map((line) => JSON.stringify(line)).join("\n");
}

test("a replay takes a session through both, runs none of its calls, shows less waiting, and charges for what was forgotten", async () => {
  const it = world();
  it.write("recorded/one.jsonl.gz", Bun.gzipSync(recording(it)));
  const replay = async (...args) =>
    (await it.run(["bench", "replay", join(it.agent, "recorded"), "--context", "32K", ...args])).stdout;
  const { simulated, stock, stockBest, strataPi } = JSON.parse(await replay("--json"));
  expect([simulated, it.has("ran"), it.asked]).toEqual([true, false, []]);
  for (const side of [stock, stockBest, strataPi])
    expect(side).toMatchObject({ turns: 35, lostTurns: 0, floor: stock.floor });
  expect(strataPi.compactions).toBeGreaterThan(0);
  expect(strataPi.wait).toBeLessThan(Math.min(stock.wait, stockBest.wait));
  expect([stock.lookUps, strataPi.lookUps]).toEqual([0, 1]);
  expect([stock.searches, strataPi.searches]).toEqual([0, 0]);

  const slow = { fixedSeconds: 100, tokensPerSecond: 1e9 };
  const report = await replay(
    "--speeds",
    it.write("speeds.json", { speeds: { short: slow, long: slow, outputPerSecond: 78 } }),
  );
  expect(report).toMatch(/simulated, from your server's[\s\S]*Floor │ 3,500 s[\s\S]*Each turn's wait, strata-pi/);
}, 240_000);

test.each([
  ["a damaged line", (text) => text.replace('"/request 1"', '"cut'), "is damaged at line 14"],
  ["no header", (text) => text.slice(text.indexOf("\n")), "has no session header"],
])("a session with %s is named", async (_, spoil, cause) => {
  const it = world();
  const file = it.write("recorded/bad.jsonl", spoil(recording(it)));
  expect(await it.run(["bench", "replay", file])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`${file} ${cause}`),
  });
});

test("the server works through a pause less ten seconds, for two minutes at most", () => {
  expect([afterPause(7, 9), afterPause(7, 13), afterPause(7, 60), afterPause(200, 3600)]).toEqual([7, 4, 0, 80]);
});

test("bare bench warns that it occupies the server, and finds the speeds that the simulator has", async () => {
  const { stdout, stderr } = await world().run(["bench", "--json"]);
  const { speeds, readings } = JSON.parse(stdout);
  expect(stderr).toContain("will occupy the server");
  expect([speeds.short.tokensPerSecond, speeds.long.tokensPerSecond, speeds.outputPerSecond].map(Math.round)).toEqual([
    1100, 2400, 78,
  ]);
  for (const { cachedTokens, tokens } of readings) expect(cachedTokens).toBeWithin(tokens - 20, tokens + 20);
});
