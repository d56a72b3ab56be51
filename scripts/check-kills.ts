/**
 * Kills launches at seeded random points, and checks what each leaves: bun scripts/check-kills.ts [KILLS]
 *
 * Every launch has files to rewrite and a session to compact. Half the kills fall in the launcher's part of the run.
 */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { STRATA_PI } from "../src/launcher/pi.ts";
import { createSandbox } from "../src/launcher/sandbox.ts";
import { startSimulator } from "../src/simulator/server.ts";

const kills = Number(process.argv[2] ?? 200);
const LAUNCHER_MS = 60;
const simulator = startSimulator({
  respond: ({ messages }) =>
    messages.at(-1)?.role === "tool" ? { text: "Done." } : { calls: [{ name: "read", args: { path: "big.txt" } }] },
});
using sandbox = createSandbox();
const file = (name: string): string => join(sandbox.folder, name);
const json = (name: string): Record<string, unknown> => JSON.parse(readFileSync(file(name), "utf8"));
await Bun.write(file("big.txt"), "A line that fills the window.\n".repeat(1500));
await Bun.write(file("settings.json"), '{"theme": "light"}');
await Bun.write(file("strata.json"), '{"prefix": "off", "maxTokens": 1234}');

let round = 0;
async function start(): Promise<Bun.Subprocess<"ignore", "pipe", "pipe">> {
  simulator.engine.options.context = 16_384 + ++round;
  await Bun.write(
    file("strata-pi.config.json"),
    JSON.stringify({ strata: round % 3 ? { maxTokens: 4000 + round } : {} }),
  );
  const command = [...STRATA_PI, "--base-url", simulator.baseUrl, "--", "--continue", "-p", "go"];
  return Bun.spawn(command, {
    cwd: sandbox.folder,
    env: sandbox.env,
    stdio: ["ignore", "pipe", "pipe"],
    detached: true,
  });
}
async function wholeRun(): Promise<number> {
  const child = await start();
  const since = performance.now();
  const [stdout, stderr] = await Promise.all([child.stdout, child.stderr].map((stream) => new Response(stream).text()));
  assert.deepEqual([stdout, stderr, await child.exited], ["Done.\n", "", 0]);
  if (round % 3 === 0) assert.equal(json("strata.json").maxTokens, 1234, "the user's own value comes back");
  return performance.now() - since;
}

await wholeRun();
let runMs = await wholeRun();
let slowest = 0;
let landed = 0;
let compactions = 0;
for (const [index, share] of fc
  .sample(fc.noBias(fc.integer({ min: 0, max: 999 })), { seed: 1, numRuns: kills })
  .entries()) {
  const child = await start();
  await Bun.sleep((share / 1000) * (index % 2 ? runMs : LAUNCHER_MS));
  child.kill("SIGKILL");
  if ((await child.exited) !== 0) landed++;
  assert.deepEqual(
    [json("settings.json").theme, json("strata.json").prefix, json("strata-pi/written.json").version],
    ["light", "off", 1],
  );
  const sessions = readdirSync(file("sessions"), { recursive: true, encoding: "utf8" }).filter((name) =>
    name.endsWith(".jsonl"),
  );
  const entries = sessions.flatMap((name) =>
    readFileSync(file(join("sessions", name)), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  );
  compactions = entries.filter(({ type }) => type === "compaction").length;
  const took = await wholeRun();
  const states = await Bun.$`ps -o stat= -g ${child.pid}`.nothrow().text();
  assert.doesNotMatch(states, /^[^Z\n]/m, "the killed launch has left no running process");
  slowest = Math.max(slowest, took);
  if (took < 2 * runMs) runMs = took;
}
console.log(
  `${landed} of ${kills} kills landed, over ${compactions} compactions. Nothing was damaged; the slowest next launch took ${slowest.toFixed(0)} ms.`,
);
await simulator.stop();
