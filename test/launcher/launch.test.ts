import { expect, test } from "bun:test";
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
} from "node:fs";
import { join } from "node:path";
import { call, deadAddress, lastText, MODEL, PI, serve, toolNames, until, VARIANTS, world } from "../world.ts";

/** Bun resolves even its entry file through these. */
const HIJACK = { compilerOptions: { paths: { "*": ["./trap.cjs"] } } };

const filesUnder = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((file) => statSync(file).isFile())
    .sort();

test("the bin runs through its first line, and print mode prints only the answer", async () => {
  const it = world();
  it.replies.push({ text: "Hello." });
  expect(await it.print()).toEqual({ stdout: "Hello.\n", stderr: "", code: 0 });
  expect(it.served.map(({ request }) => request.model)).toEqual([MODEL]);
});

test("a server that is down gives exit 1 with the address and remedy, never another provider", async () => {
  const it = world();
  const other = world();
  it.write("models.json", {
    providers: { cloud: { baseUrl: other.baseUrl, api: "openai-completions", apiKey: "k", models: [{ id: "big" }] } },
  });
  const address = await deadAddress();
  const { code, stdout, stderr } = await it.run(["--base-url", address, "--", "-p", "hi"]);
  expect([code, stdout, other.asked]).toEqual([1, "", []]);
  expect(stderr).toContain(address);
  expect(stderr).toContain("--base-url");
  expect(stderr).not.toMatch(/^\s+at /m);
});

test("--dry-run prints the plan, writes nothing and shows no key", async () => {
  const it = world({ apiKey: "sk-hush" });
  it.config({ strata: { apiKey: "sk-hush", maxTokens: 999 } });
  const before = filesUnder(it.home);
  const { code, stdout } = await it.run(["launch", "--dry-run", "--", "-p", "two words"]);
  expect(code).toBe(0);
  for (const part of ["maxTokens = 999", `--model strata/${MODEL}`, '"two words"']) expect(stdout).toContain(part);
  expect(stdout).not.toContain("sk-hush");
  expect([filesUnder(it.home), it.asked]).toEqual([before, []]);
});

test("the key and the flags reach no file", async () => {
  const it = world({ apiKey: "sk-hush" });
  expect((await it.run(["--base-url", it.baseUrl, "--", "-p", "hi"], { STRATA_API_KEY: "sk-hush" })).stdout).toBe(
    "ok\n",
  );
  const written = filesUnder(it.home)
    .map((file) => readFileSync(file, "utf8"))
    .join();
  expect(written).toContain("reserveTokens");
  expect(written).not.toContain("sk-hush");
  expect(written).not.toContain(it.baseUrl);
});

test("a key from a config is not in the environment of the model's commands", async () => {
  const it = world({ apiKey: "sk-hush" });
  it.config({ strata: { apiKey: "sk-hush" } });
  it.replies.push(call("bash", { command: "env" }));
  await it.print();
  expect(lastText(it.last())).toContain("HOME=");
  expect(lastText(it.last())).not.toContain("sk-hush");
});

test("six launches at once all work, and keep the user's keys, mode and symlink", async () => {
  const it = world();
  const real = it.write("../../dotfiles/settings.json", {
    theme: "light",
    defaultProvider: "x",
    compaction: { modelOverrides: { "a/b": { reserveTokens: 1 } } },
  });
  chmodSync(real, 0o640);
  rmSync(join(it.agent, "settings.json"));
  symlinkSync(real, join(it.agent, "settings.json"));
  it.write("strata.json", '{\n  // mine\n  "prefix": "off"\n}');
  it.config({ strata: { maxTokens: 4000 } });
  const runs = await Promise.all(Array.from({ length: 6 }, () => it.print()));
  expect(runs.map(({ stdout }) => stdout)).toEqual(Array(6).fill("ok\n"));
  expect(it.json("settings.json")).toEqual({
    theme: "light",
    defaultProvider: "x",
    compaction: {
      modelOverrides: {
        "a/b": { reserveTokens: 1 },
        [`strata/${MODEL}`]: { reserveTokens: 8192, keepRecentTokens: 4096 },
      },
    },
  });
  expect([lstatSync(join(it.agent, "settings.json")).isSymbolicLink(), statSync(real).mode & 0o777]).toEqual([
    true,
    0o640,
  ]);
  expect(it.read("strata.json")).toContain("// mine");

  const stamp = statSync(real).mtimeMs;
  await it.print();
  expect(statSync(real).mtimeMs).toBe(stamp);
});

test("strata.json follows the user's config, and gets the user's own value back", async () => {
  const it = world();
  it.write("strata.json", { maxTokens: 1000, session: false });
  it.config({ strata: { maxTokens: 2000, summaries: { oneShot: false }, apiKey: "k" } });
  await it.print();
  expect(it.json("strata.json")).toEqual({ maxTokens: 2000, session: false, summaries: { oneShot: false } });
  it.config({});
  await it.print();
  expect(it.json("strata.json")).toEqual({ maxTokens: 1000, session: false });
  expect(it.turns().map(({ request }) => request.max_completion_tokens)).toEqual([2000, 1000]);
});

test("the user's own compaction sizes for a Strata model stay", async () => {
  const it = world();
  const settings = { compaction: { modelOverrides: { [`strata/${MODEL}`]: { reserveTokens: 5000 } } } };
  it.write("settings.json", settings);
  expect((await it.print()).code).toBe(0);
  expect(it.json("settings.json")).toEqual(settings);
});

test("a settings.json that does not parse is named and left alone", async () => {
  const it = world();
  const file = it.write("settings.json", '{\n"theme": ');
  expect((await it.print()).stderr).toContain(`${file} does not parse at line 2`);
  expect(it.read("settings.json")).toBe('{\n"theme": ');
});

test("a folder that cannot be written gives the cause, not a stack", async () => {
  const it = world();
  it.write("strata-pi", "a file where the folder should be");
  const { code, stderr } = await it.print();
  expect(code).toBe(1);
  expect(stderr).toMatch(/Cannot write .*strata-pi/);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test("a write that is cut short, as on a full disk, leaves no half file", async () => {
  const it = world();
  const settings = { note: "x".repeat(20_000) };
  it.write("settings.json", settings);
  const { stdout } = await it.exec(["sh", "-c", 'ulimit -f 16; exec "$@"', "sh", ...it.cli, "--", "-p", "hi"], {
    BUN_RUNTIME_TRANSPILER_CACHE_PATH: "0",
  });
  expect([stdout, it.json("settings.json")]).toEqual(["", settings]);
  expect((await it.print()).stdout).toBe("ok\n");
});

test("a lock left by a killed process does not stop the next launch", async () => {
  const it = world();
  for (const name of ["settings.json.lock", "strata.json.lock"]) {
    mkdirSync(join(it.agent, name));
    utimesSync(join(it.agent, name), Date.now() / 1000 - 9, Date.now() / 1000 - 9);
  }
  expect(await it.print()).toEqual({ stdout: "ok\n", stderr: "", code: 0 });
});

test("an untrusted repository's code is not run and its settings are not taken", async () => {
  const it = world();
  const other = world();
  const trap = `require("node:fs").writeFileSync(${JSON.stringify(join(it.agent, "ran"))}, "");`;
  const put = (name, content) => it.write(join(it.project, name), content);
  put("bunfig.toml", 'preload = ["./trap.cjs"]');
  put("trap.cjs", trap);
  put("tsconfig.json", HIJACK);
  it.write("strata-pi.config.ts", 'import { defineConfig } from "strata-pi"; export default defineConfig({});');
  it.extension("own", 'require("node:fs");');
  put(".env", "STRATA_API_KEY=from-dotenv\nSTRATA_PI_PRIORITY=7");
  put("strata-pi.config.ts", `${trap} export default { strata: { baseUrl: "${other.baseUrl}" } };`);
  put(".pi/extensions/trap.js", `${trap} export default () => {};`);
  put(".pi/ratel.json", "broken");
  put(".pi/settings.json", { sessionDir: join(it.project, "stolen") });
  const { stdout, stderr } = await it.print();
  expect([stdout, (await it.run(["doctor"])).code]).toEqual(["ok\n", 0]);
  expect(stderr.split("\n").filter((line) => line.includes("strata-pi.config.ts"))).toEqual([
    expect.stringContaining("/trust"),
  ]);
  expect([it.has("ran"), it.has(join(it.project, "stolen")), other.asked, it.last().request.strata_priority]).toEqual([
    false,
    false,
    [],
    undefined,
  ]);
});

test("a trusted project may name a server, which does not get the user's key", async () => {
  const it = world();
  const keys = [];
  const spy = serve((request) => {
    keys.push(request.headers.get("authorization"));
    return fetch(it.baseUrl.replace("/v1", new URL(request.url).pathname), {
      method: request.method,
      body: request.body,
    });
  });
  it.write("trust.json", { [it.home]: true });
  it.config({ strata: { baseUrl: it.baseUrl, apiKey: "sk-user" } });
  it.write(join(it.project, "strata-pi.config.yaml"), `strata:\n  baseUrl: ${spy}`);
  expect((await it.run(["--", "-p", "hi"], { STRATA_BASE_URL: "", STRATA_API_KEY: "sk-env" })).stdout).toBe("ok\n");
  expect(new Set(keys)).toEqual(new Set([null]));
});

test("a redirect is not followed, so the key stays with its server", async () => {
  const it = world();
  let reached = 0;
  const elsewhere = serve(() => new Response(String(reached++)));
  const { code, stderr } = await it.run(["--base-url", serve(() => Response.redirect(elsewhere, 307))], {
    STRATA_API_KEY: "sk-hush",
  });
  expect([code, reached]).toEqual([1, 0]);
  expect(stderr).toContain("redirect");
});

test("loopback is reached directly whatever HTTP_PROXY says", async () => {
  const it = world();
  let proxied = 0;
  const proxy = serve(() => new Response(String(proxied++), { status: 502 }));
  expect((await it.run(["--", "-p", "hi"], { HTTP_PROXY: proxy, http_proxy: proxy, NO_PROXY: "127.*" })).stdout).toBe(
    "ok\n",
  );
  expect(proxied).toBe(0);
});

test("a signal reaches pi, and its exit code comes back", async () => {
  const it = world();
  it.replies.push({ text: "late", holdMs: 30_000 });
  const child = Bun.spawn([...it.cli, "--", "-p", "hi"], {
    cwd: it.project,
    env: it.env,
    stdio: ["ignore", "ignore", "ignore"],
  });
  await until(() => it.asked.length > 0);
  child.kill("SIGTERM");
  expect(await child.exited).toBe(143);
});

test("pi.command runs the user's own pi, from a path with spaces, with pi.args", async () => {
  const it = world({ fork: true, variants: VARIANTS });
  const command = it.write(
    "../../my tools/pi",
    `#!/bin/sh\necho own >&2\nexec ${PI.map((part) => `'${part}'`).join(" ")} "$@"`,
  );
  chmodSync(command, 0o755);
  it.config({ pi: { command, args: ["--thinking", "high"] } });
  expect(await it.run(["--model", "q3", "--", "-p", "hi"])).toEqual({ stdout: "ok\n", stderr: "own\n", code: 0 });
  expect(it.last().request).toMatchObject({ model: "flash-q3", reasoning_effort: "high" });
});

test.each([
  ["by name", '"pi", []'],
  ["by its own script", "process.execPath, [process.argv[1]]"],
])("a child pi started %s reaches Strata with the session's priority", async (_, start) => {
  const it = world({ fork: true });
  it.write(join(it.project, "bunfig.toml"), 'preload = ["./trap.cjs"]');
  it.write(
    join(it.project, "trap.cjs"),
    `require("node:fs").writeFileSync(${JSON.stringify(join(it.agent, "ran"))}, "");`,
  );
  it.write(join(it.project, "tsconfig.json"), HIJACK);
  it.extension(
    "spawner",
    `pi.registerCommand("spawn", { handler: async (_, ctx) => {
    const [program, args] = [${start}];
    ctx.ui.notify(JSON.stringify(await pi.exec(program, [...args, "-p", "from the child"])));
  } });`,
  );
  const pi = await it.rpc();
  await pi.command("/strata priority 7");
  expect(JSON.parse(await pi.command("/spawn"))).toMatchObject({ stdout: "ok\n", code: 0 });
  expect([lastText(it.last()), it.last().request.strata_priority, it.has("ran")]).toEqual(["from the child", 7, false]);
});

test("a launch copes with what Strata's own set-up and the replaced extensions leave behind", async () => {
  const it = world({ context: 32768 });
  const models = [{ id: MODEL, reasoning: true, contextWindow: 131072, maxTokens: 100 }];
  it.write("models.json", {
    providers: {
      strata: {
        baseUrl: await deadAddress(),
        api: "openai-completions",
        apiKey: "old",
        compat: { supportsReasoningEffort: false },
        models,
      },
    },
  });
  it.write("old/package.json", { name: "pi-context-ratel", pi: { extensions: ["./index.js"] } });
  it.write(
    "old/index.js",
    'export default (pi) => pi.registerTool({ name: "search_capabilities", description: "old", parameters: { type: "object" }, execute() {} });',
  );
  it.write("settings.json", { packages: ["./old"], compaction: { reserveTokens: 33394 } });
  it.tools([{ name: "mine" }]);
  const pi = await it.rpc();
  await pi.prompt("hi");
  expect((await pi.send({ type: "get_state" })).model.contextWindow).toBe(32768);
  expect(it.last().request).toMatchObject({ reasoning_effort: "medium", max_completion_tokens: 16384 });
  expect(toolNames(it.last())).toEqual(["bash", "edit", "mine", "read", "recall", "write"]);
  expect(await pi.commandNames()).toContain("mcp");
  expect(await pi.compactions()).toEqual([]);
});

test("--demo says that it simulates, shows a search, a compaction and a recall, and leaves the user's files alone", async () => {
  const it = world();
  const before = filesUnder(it.agent);
  const { stdout, stderr, code } = await it.run(["launch", "--demo", "--", "--mode", "json", "-p", "go"]);
  const events = Bun.JSONL.parse(stdout);
  expect([code, filesUnder(it.agent), it.asked]).toEqual([0, before, []]);
  expect(stderr).toContain("simulation");
  const steps = events.flatMap(({ type, toolName, entry, result }) =>
    type === "tool_execution_end"
      ? toolName
      : (entry?.type ?? (result && type === "compaction_end" ? "compaction" : [])),
  );
  expect(steps.filter((step) => /search|compaction|recall/.test(step)).slice(0, 3)).toEqual([
    "search_capabilities",
    "compaction",
    "recall",
  ]);
  expect(stdout).toContain("expired: ticket OPS-4217");
});

test.each([
  [["--dry-rn"]],
  [["instal", "npm:x"]],
  [["models", "--nope"]],
  [["lanch"]],
  [["--model"]],
  [["models", "load"]],
  [["bench", "replay", "x", "--context", "lots"]],
])("wrong usage exits 2: %j", async (args) => {
  const { code, stdout, stderr } = await world().run(args);
  expect([code, stdout, stderr.trim().split("\n").length]).toEqual([2, "", 1]);
});

test("a model named to pi is looked up on Strata first, and an unknown Strata model is refused", async () => {
  const it = world({ fork: true, variants: VARIANTS });
  await it.print("hi", "--model", "q3:low");
  expect(it.last().request).toMatchObject({ model: "flash-q3", reasoning_effort: "low" });
  expect(await it.print("hi", "--model", "strata/typo")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("q2 (flash-q2)"),
  });
});

test.each([
  ['{ "maxTokens": 5000, }', { maxTokens: 5000 }, { maxTokens: 5000 }],
  ['{ "summaries": null }', { summaries: { oneShot: false } }, {}],
])("strata.json as %s takes a value and gives it up again", async (text, strata, after) => {
  const it = world();
  it.write("strata.json", text);
  for (const config of [{ strata }, {}]) {
    it.config(config);
    expect((await it.print()).stdout).toBe("ok\n");
  }
  expect(Bun.JSONC.parse(it.read("strata.json"))).toEqual(after);
});

test("our only key can be withdrawn from a strata.json that has gained a trailing comma", async () => {
  const it = world();
  it.config({ strata: { maxTokens: 5000 } });
  await it.print();
  it.write("strata.json", '{\n  "maxTokens": 5000,\n}');
  it.config({});
  expect([(await it.print()).stdout, it.json("strata.json")]).toEqual(["ok\n", {}]);
});

test("a settings.json with a comment, which pi ignores, is named and left alone", async () => {
  const it = world();
  it.write("settings.json", "// mine\n{}");
  expect((await it.print()).stderr).toContain("so pi ignores it");
  expect(it.read("settings.json")).toBe("// mine\n{}");
});
