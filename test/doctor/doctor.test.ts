import { expect, test } from "bun:test";
import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { deadAddress, filler, heavy, VARIANTS, world } from "../world.ts";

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
    "pi 1.12",
    "the fork",
    "flash-q2, window 65,536, loaded",
    "! parking",
    "extension works",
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
    "extension",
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
  const failures = async () =>
    JSON.parse((await it.run(["doctor", "--json"])).stdout).findings.flatMap(({ status, check }) =>
      status === "fail" ? check : [],
    );
  expect(await failures()).toEqual(["window"]);
  it.config({ pi: { command: "false" } });
  expect(await failures()).toEqual(["pi", "extension"]);
});

test("with pi-subagents, a Node that is too old for background children is named", async () => {
  const it = world();
  it.write("settings.json", { packages: ["npm:pi-subagents"] });
  const findingWith = async (version) => {
    chmodSync(it.write("bin/node", `#!/bin/sh\necho ${version}`), 0o755);
    const { stdout } = await it.exec([process.execPath, ...it.cli, "doctor", "--json"], {
      PATH: join(it.agent, "bin"),
    });
    return JSON.parse(stdout).findings.find(({ check }) => check === "subagents");
  };
  expect(await findingWith("v20.19.0")).toMatchObject({
    status: "warn",
    detail: expect.stringContaining("has 20.19.0"),
  });
  expect(await findingWith("v22.19.0")).toMatchObject({ status: "ok" });
});

test("doctor gives the fixed prompt's real size, and names a config that is not read and a pi that is too new", async () => {
  const it = world();
  heavy(it);
  it.write(join(it.project, "AGENTS.md"), filler("rule", 1500));
  it.extension(
    "more",
    `pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: systemPrompt + " Be kind.".repeat(300) }));`,
  );
  const stray = it.write("strata-pi.config.json.txt", "{}");
  await it.print();
  const { stdout } = await it.run(["doctor"]);
  const size = Number(/fixed prompt \(about ([\d,]+)/.exec(stdout)[1].replace(",", ""));
  expect(size / it.last().promptTokens).toBeWithin(0.9, 1.1);
  expect(stdout).toContain(`${stray} is not read`);

  const command = it.write("bin/pi", "#!/bin/sh\necho 9.0.0");
  chmodSync(command, 0o755);
  it.config({ pi: { command } });
  expect((await it.run(["doctor"])).stdout).toMatch(/! pi: pi 9\.0\.0 .* is newer than/);
});
