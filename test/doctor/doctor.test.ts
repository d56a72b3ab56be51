import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { deadAddress, VARIANTS, world } from "../world.ts";

test("a healthy set-up exits 0, shows where values came from, prints no key and changes nothing", async () => {
  const it = world({ apiKey: "sk-hush", fork: true, variants: VARIANTS, parking: false });
  const file = it.config({ strata: { apiKey: "sk-hush", maxTokens: 9000 } });
  const before = readdirSync(it.home, { recursive: true });
  const { code, stdout } = await it.run(["doctor"], { HTTP_PROXY: "http://user:sk-hush@127.0.0.1:1" });
  expect([code, stdout.includes("sk-hush"), readdirSync(it.home, { recursive: true }), it.asked]).toEqual([
    0,
    false,
    before,
    [],
  ]);
  for (const part of [
    "pi 1.11",
    "the fork",
    "flash-q2, window 65,536, loaded",
    "! parking",
    "extension loads",
    "reached directly",
    `strata.maxTokens = 9000, from ${file}`,
  ]) {
    expect(stdout).toContain(part);
  }
});

test("it goes on after each failure, and gives every one a remedy", async () => {
  const it = world();
  it.config({ compaction: { route: "fast" } });
  it.write("strata.json", { maxTokns: 1 });
  it.write("models.json", { providers: { strata: {} } });
  it.write("settings.json", {
    relace: {},
    compaction: { reserveTokens: 33394 },
    packages: ["npm:pi-strata@0.3.0", { source: "git:github.com/thejorgg/relace-compact-pi" }, "npm:strata-pi"],
  });
  it.write("extensions/pi-context-ratel/index.ts", "");
  it.write(join(it.project, "strata-pi.config.json"), "{}");
  const { code, stdout } = await it.run(["doctor", "--json", "--base-url", await deadAddress()]);
  const problems = JSON.parse(stdout).findings.filter(({ status }) => status !== "ok");
  expect(code).toBe(1);
  expect(problems.map(({ check }) => check)).toEqual([
    "config",
    "config",
    "trust",
    "server",
    "compaction",
    ...Array(5).fill("leftovers"),
  ]);
  for (const { remedy } of problems) expect(remedy).toMatch(/\w+ \w+/);
});

test("a window with no room for the project's instructions, and a pi that does not run, are failures", async () => {
  const it = world({ context: 8192 });
  it.write(join(it.project, "AGENTS.md"), "A long rule. ".repeat(1000));
  it.config({ pi: { command: "false" } });
  const { findings } = JSON.parse((await it.run(["doctor", "--json"])).stdout);
  expect(findings.filter(({ status }) => status === "fail").map(({ check }) => check)).toEqual([
    "pi",
    "extension",
    "window",
  ]);
});
