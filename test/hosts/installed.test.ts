import { expect, test } from "bun:test";
import { join } from "node:path";
import { call, deadAddress, filler, heavy, lastText, MODEL, PI, ROOT, toolNames, until, world } from "../world.ts";

async function installed(options) {
  const it = world(options);
  expect((await it.plainPi("install", ROOT)).code).toBe(0);
  return it;
}

function addCloud(it) {
  const cloud = world();
  it.write("models.json", {
    providers: {
      cloud: {
        baseUrl: cloud.baseUrl,
        api: "openai-completions",
        apiKey: "k",
        models: [{ id: "big", contextWindow: 65536 }],
      },
    },
  });
  return cloud;
}

test("plain pi gets the provider, catalog, warm-ups, compaction and recall, across a resume", async () => {
  const it = await installed({ context: 32768 });
  heavy(it);
  it.config({ strata: { maxTokens: 5000 } });
  const pi = await it.rpc(["--model", `strata/${MODEL}`], PI);
  await until(() => it.warmUps().length === 1);
  await pi.prompt(`${filler("a", 5000)}\nthe hidden port is 4217\n${filler("a", 5000)}`);
  await pi.prompt(filler("b", 10000));
  expect(await pi.compactions()).toHaveLength(1);
  expect(it.last().request.max_completion_tokens).toBe(5000);
  await pi.close();

  it.replies.push(call("recall", { query: "hidden port" }));
  expect((await it.plainPi("--model", `strata/${MODEL}`, "--continue", "-p", "look")).stdout).toBe("ok\n");
  expect(lastText(it.last())).toContain("4217");
  expect(toolNames(it.last())).toContain("search_capabilities");
});

test("a launch on top of an install loads the extension once", async () => {
  const pi = await (await installed()).rpc();
  expect((await pi.commandNames()).filter((name) => name.startsWith("strata"))).toEqual(["strata", "strata-context"]);
});

test("with the server down another provider works, with compaction and the catalog and no Strata field", async () => {
  const it = await installed();
  heavy(it);
  const cloud = addCloud(it);
  it.env.STRATA_BASE_URL = await deadAddress();
  const pi = await it.rpc(["--model", "cloud/big"], PI);
  for (const tag of ["a", "b", "c", "d"]) await pi.prompt(filler(tag, 11000));
  expect(await pi.compactions()).toHaveLength(1);
  expect(toolNames(cloud.last())).toContain("invoke_tool");
  expect([pi.notices(), cloud.warmUps(), JSON.stringify(cloud.asked).includes("strata_")]).toEqual([[], [], false]);
});

test("with Strata as pi's default and the server gone, pi fails rather than use another provider", async () => {
  const it = await installed();
  const cloud = addCloud(it);
  it.write("settings.json", { ...it.json("settings.json"), defaultProvider: "strata", defaultModel: MODEL });
  expect((await it.plainPi("-p", "hi")).code).toBe(0);
  await it.stop();
  expect(await it.plainPi("-p", "hi")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Cannot reach Strata"),
  });
  expect(cloud.asked).toEqual([]);
});

test("plain pi skips an untrusted project's config, and a broken config does not stop it", async () => {
  const it = await installed();
  it.write(join(it.project, "strata-pi.config.json"), { strata: { maxTokens: 777 } });
  it.write("strata.json", "{ broken");
  const run = (...args) => it.plainPi("--model", `strata/${MODEL}`, ...args, "-p", "hi");
  expect((await run()).stderr).toMatch(/strata\.json does not parse[\s\S]*Skipped strata-pi\.config\.json/);
  await run("--approve");
  expect(it.turns().map(({ request }) => request.max_completion_tokens)).toEqual([32768, 777]);
});
