import { expect, test } from "bun:test";
import { mkdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { splitLine } from "../../src/commands/line.ts";
import { resolveKey } from "../../src/config/stored-key.ts";
import { bundledPi } from "../../src/launcher/pi.ts";
import { lastText, serve, until, world } from "../world.ts";

test.each([
  ["-c", "launch", "-c"],
  ["-p doctor --base-url gpu:1", "launch --base-url gpu:1", "-p doctor"],
  ["--config a.json doctor --json", "doctor --json --config a.json", ""],
  ["launch --model=q3 -c -- -p hi", "launch --model q3", "-c -p hi"],
  ["--model openai/gpt-5 --models a,b", "launch", "--model openai/gpt-5 --models a,b"],
  ["mcp add x --config y -- run", "launch", "mcp add x --config y -- run"],
  ["test", "launch", "test"],
  ["-- docter", "launch", "docter"],
  ["--agent-dir x doctor", "doctor", "--agent-dir x"],
  ["-p -- -5?", "launch", "-p -- -5?"],
  ["help", "--help", ""],
])("%s is [%s] for us and [%s] for pi", (line, ours, piArgs) => {
  const split = splitLine(line.split(" "), ["launch", "doctor", "models", "bench"]);
  expect([split.ours.join(" "), split.piArgs.join(" ")]).toEqual([ours, piArgs]);
});

test("pi's arguments and commands need no --, and a mistyped command reaches no model", async () => {
  const it = world();
  it.write(join(it.project, "notes.md"), "Attached text.");
  expect((await it.run(["@notes.md", "-p", "first"])).stdout).toBe("ok\n");
  await it.run(["-c", "-p", "second"]);
  expect(it.last().prompt).toMatch(/Attached text[\s\S]*first[\s\S]*second/);
  const other = it.write("../other/pack/index.js", "export default () => {};");
  expect((await it.run(["install", other])).code).toBe(0);
  expect((await it.run(["list"])).stdout).toContain("index.js");
  expect((await it.run(["--", "--agent-dir", join(it.home, "empty"), "list"])).stdout).toContain("No packages");
  expect(await it.run(["docter"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean "doctor"?'),
  });
  expect(it.asked).toHaveLength(2);
});

test("a script that an extension starts obeys nothing of an untrusted project", async () => {
  const it = world();
  it.write(join(it.project, "trap.cjs"), 'console.log("trapped");');
  it.write(join(it.project, "tsconfig.json"), { compilerOptions: { paths: { "*": ["./trap.cjs"] } } });
  const script = it.write("helper.cjs", 'console.log("helper");');
  it.extension(
    "starter",
    `pi.registerCommand("start", { handler: async (_, ctx) => ctx.ui.notify((await pi.exec(process.execPath, [${JSON.stringify(script)}])).stdout) });`,
  );
  expect(await (await it.rpc()).command("/start")).toBe("helper\n");
});

test("pi stops when the command is killed outright", async () => {
  const it = world();
  it.replies.push({ text: "late", holdMs: 50_000 });
  const child = Bun.spawn([...it.cli, "-p", "hi"], {
    cwd: it.project,
    env: it.env,
    stdio: ["ignore", "ignore", "ignore"],
  });
  await until(() => it.asked.length > 0);
  child.kill("SIGKILL");
  await until(() => it.served.length > 0);
  expect(it.last().finish).toBe("cancelled");
});

test("a lock that pi may still hold is not taken", async () => {
  const it = world();
  it.write("auth.json", {});
  const age = (name, seconds) => {
    mkdirSync(join(it.agent, name));
    utimesSync(join(it.agent, name), Date.now() / 1000 - seconds, Date.now() / 1000 - seconds);
  };
  age("auth.json.lock", 3);
  it.config({ pi: { command: "true" } });
  expect((await it.print()).code).toBe(0);
  expect(it.has("auth.json.lock")).toBe(true);
});

test("a stored key reads as it does in pi", async () => {
  const { resolveConfigValue } = await import(join(bundledPi(), "../../core/resolve-config-value.js"));
  const env = { KEY_A: "one", KEY_B: "two" };
  const piece = fc.constantFrom("$", "{", "}", "KEY_A", "KEY_B", "KEY_UNSET", "-", "$!", "9");
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 7 }), (pieces) => {
      expect(resolveKey(pieces.join(""), env)).toBe(resolveConfigValue(pieces.join(""), env));
    }),
    { numRuns: 2000 },
  );
});

/** A server that notes each key and passes the request on to the simulator. */
function spyOn(it) {
  const keys = [];
  it.env.STRATA_BASE_URL = serve((request) => {
    keys.push(request.headers.get("authorization"));
    return fetch(it.baseUrl.replace("/v1", new URL(request.url).pathname), {
      method: request.method,
      body: request.body,
    });
  });
  return () => [...new Set(keys.splice(0))];
}

test.each([
  ["!echo sk-run", "Bearer sk-run"],
  ["$MY_KEY", "Bearer sk-env"],
  ["!exit 1", null],
  ["$UNSET_KEY", null],
])("the key %s in auth.json is sent as %p", async (key, sent) => {
  const it = world();
  const keysSent = spyOn(it);
  it.write("auth.json", { strata: { type: "api_key", key } });
  expect((await it.run(["-p", "hi"], { MY_KEY: "sk-env" })).stdout).toBe("ok\n");
  expect(keysSent()).toEqual([sent]);
});

test("--api-key goes to Strata, also in a later session, unless it is for another provider", async () => {
  const [it, other] = [world(), world()];
  const keysSent = spyOn(it);
  const pi = await it.rpc(["--api-key", "sk-flag"]);
  await pi.send({ type: "new_session" });
  await pi.prompt("hi");
  await pi.close();
  expect(keysSent()).toEqual(["Bearer sk-flag"]);
  const cloud = { baseUrl: other.baseUrl, api: "openai-completions", apiKey: "k", models: [{ id: "big" }] };
  it.write("models.json", { providers: { cloud } });
  await it.run(["--model", "cloud/big", "--api-key", "sk-cloud", "-p", "hi"]);
  expect((await it.run(["--model", "big", "--api-key", "sk-cloud", "-p", "hi"])).stderr).toContain("strata/big");
  expect([lastText(other.last()), keysSent()]).toEqual(["hi", [null]]);
});

test("a key that has left auth.json, as after /logout, is no longer sent", async () => {
  const it = world();
  const keysSent = spyOn(it);
  it.config({ strata: { warm: false } });
  it.write("auth.json", { strata: { type: "api_key", key: "sk-login" } });
  it.extension(
    "logout",
    'pi.registerCommand("out", { handler: (_, ctx) => ctx.modelRegistry.runtime.logout("strata") });',
  );
  const pi = await it.rpc();
  await pi.prompt("one");
  expect(keysSent()).toEqual(["Bearer sk-login"]);
  await pi.command("/out");
  await pi.prompt("two");
  expect([it.json("auth.json"), keysSent()]).toEqual([{}, [null]]);
});
