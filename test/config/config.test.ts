import { expect, test } from "bun:test";
import { join } from "node:path";
import fc from "fast-check";
import { jsonSchema } from "../../scripts/schema.ts";
import { loadConfig } from "../../src/config/load.ts";
import { merge } from "../../src/config/merge.ts";
import { toBaseUrl } from "../../src/server/address.ts";
import { ROOT, world } from "../world.ts";

const load = (it, more = {}) => loadConfig({ cwd: it.project, env: { PI_CODING_AGENT_DIR: it.agent }, ...more });
const JSONC = '\ufeff{\r\n  // a comment\r\n  "strata": { "maxTokens": 777, "baseUrl": "gpu:9000/", },\r\n}';

test.each([
  ["json", JSONC],
  ["jsonc", JSONC],
  ["yaml", "\ufeff# a comment\r\nstrata:\r\n  maxTokens: 777\r\n  baseUrl: http://gpu:9000\r\ncatalog:\r\n"],
  ["toml", '\ufeff[strata]\r\nmaxTokens = 777 # a comment\r\nbaseUrl = "gpu:9000/v1/"\r\n'],
  [
    "ts",
    '\ufeffimport { defineConfig } from "strata-pi";\r\nexport default defineConfig({ strata: { maxTokens: 777, baseUrl: "gpu:9000" } });',
  ],
])("a .%s config as people save it reads like a clean one", async (ending, text) => {
  const it = world();
  it.write(`strata-pi.config.${ending}`, text);
  const { config } = JSON.parse((await it.run(["doctor", "--json"], { STRATA_BASE_URL: it.baseUrl })).stdout);
  expect(config["strata.maxTokens"].value).toBe(777);
  const { layers, warnings } = await load(it);
  expect([layers[0].values["strata.baseUrl"], warnings]).toEqual(["http://gpu:9000/v1", []]);
});

test("the three extensions' files are read as people save them, and each later layer wins", async () => {
  const it = world();
  const saved = (data) => `\ufeff// mine\r\n${JSON.stringify(data).replace(/}$/, ",}")}`;
  it.write(
    "strata.json",
    saved({ maxTokens: 1, priority: 1, model: "1", warm: false, prefix: "system", baseUrl: "one" }),
  );
  it.write(
    "settings.json",
    saved({
      defaultProjectTrust: "always",
      relace: { targetPercent: 20, idleModelOverrides: '{"a*":5}', pi: { thresholdType: "tokens", threshold: 9000 } },
    }),
  );
  it.write(join(it.project, ".pi/ratel.json"), saved({ topKTools: 9 }));
  it.config({ strata: { maxTokens: 2, priority: 2, model: "2", warm: true } });
  it.write(join(it.project, "strata-pi.config.toml"), '[strata]\nmaxTokens = 3\npriority = 3\nmodel = "3"');
  it.write(join(it.project, "base.yaml"), "strata: {maxTokens: 0.5e1, session: false}");
  it.write(join(it.project, "extra.json"), {
    extends: "./base.yaml",
    strata: { maxTokens: 4, model: "4", baseUrl: "four" },
  });
  const { config } = await load(it, {
    env: { PI_CODING_AGENT_DIR: it.agent, STRATA_BASE_URL: "five" },
    flags: { config: "extra.json", model: "6" },
  });
  expect(config).toMatchObject({
    strata: {
      prefix: "system",
      warm: true,
      priority: 3,
      maxTokens: 4,
      session: false,
      baseUrl: "http://five/v1",
      model: "6",
    },
    compaction: { route: "relace", target: "20%", threshold: 9000, idle: { modelOverrides: { "a*": 5 } } },
    catalog: { topKTools: 9 },
  });
});

test.each([
  ["localhost:8080", "http://localhost:8080/v1"],
  [" HTTPS://gpu.example/strata/v1/ ", "https://gpu.example/strata/v1"],
  ["[::1]:80/", "http://[::1]/v1"],
  ["ftp://gpu", undefined],
  ["http://user:secret@gpu", undefined],
  ["http:/gpu:8080", undefined],
  ["two words", undefined],
])("the address %j is %j", (typed, baseUrl) => expect(toBaseUrl(typed)).toBe(baseUrl));

test("an unknown key is named with the nearest known one", async () => {
  const it = world();
  it.config({ strata: { baseURL: "x", maxTokns: 5 }, threshold: "50%" });
  expect((await load(it)).warnings.map((warning) => warning.match(/"[^"]+"/g))).toEqual([
    ['"strata.baseURL"', '"strata.baseUrl"'],
    ['"strata.maxTokns"', '"strata.maxTokens"'],
    ['"threshold"', '"compaction.threshold"'],
  ]);
});

test.each([
  ["json", { compaction: { route: "fast" } }, 'compaction.route must be one of local, model, relace, pi, not "fast"'],
  ["json", { compaction: { threshold: 66 } }, "compaction.threshold must be a percentage"],
  ["json", { compaction: { target: "70%" } }, "compaction.target (70%) must be below compaction.threshold (66%"],
  ["json", { compaction: { target: 50000 } }, "compaction.target (50000) must be below"],
  ["json", { strata: { apiKey: "sk-hush\nX-Evil: 1" } }, "strata.apiKey must be text in printable ASCII."],
  ["json", { strata: [] }, "strata must be a section"],
  ["json", { extends: "github:someone/config" }, "not a local file"],
  ["json", { extends: "./strata-pi.config.json" }, "Remove the loop"],
  ["json", '{\n"strata": { "apiKey": "sk-hush" "x": 1 } }', "does not parse at line 2"],
  ["yaml", "strata:\n  apiKey: sk-hush\n bad: [", "does not parse at line 3"],
  [
    "yaml",
    `${Array.from({ length: 30 }, (_, n) => `a${n}: &a${n} [${Array(9).fill(n ? `*a${n - 1}` : "x")}]`).join("\n")}\nstrata: {model: *a29}`,
    "strata.model must be text.",
  ],
  ["toml", '[strata]\napiKey = "sk-hush', "does not parse at line 2"],
  ["ts", 'export default { strata: { apiKey: "sk-hush" ', "could not be run"],
  ["json", Buffer.from("\ufeff{}", "utf16le"), "is not UTF-8"],
  ["json", " ".repeat(2 ** 20 + 1), "limit of 1 MiB"],
])("a bad .%s config is refused with its file and cause, and no key (%#)", async (ending, content, cause) => {
  const it = world();
  const file = it.write(`strata-pi.config.${ending}`, content);
  const { code, stderr } = await it.run(["--dry-run"]);
  expect([code, stderr.trim().split("\n").length, stderr.includes("sk-hush")]).toEqual([1, 1, false]);
  expect(stderr).toContain(file);
  expect(stderr).toContain(cause);
});

const RANKS = ["saved", "user", "project", "file", "environment"];
const VALUES = {
  "strata.baseUrl": fc.constantFrom("http://a/v1", "http://b/v1", "http://c/v1"),
  "strata.apiKey": fc.constant("key"),
  "strata.maxTokens": fc.integer({ min: 1, max: 9999 }),
  "strata.yieldTools": fc.subarray(["x", "y", "z"]),
  "strata.summaries.oneShot": fc.boolean(),
};
const layers = fc.tuple(...RANKS.map(() => fc.record(VALUES, { requiredKeys: [] }))).map((all) =>
  all.map((values, index) => ({
    source: RANKS[index],
    rank: RANKS[index],
    fromProject: RANKS[index] === "project",
    values,
  })),
);

test("in any stack of layers, the last one to set a key gives its whole value and its origin", () => {
  fc.assert(
    fc.property(layers, (stack) => {
      const { config, origins } = merge(stack);
      for (const key of Object.keys(VALUES).filter((name) => name !== "strata.apiKey")) {
        const last = stack.findLast(({ values }) => key in values);
        expect(origins[key]?.source).toBe(last?.source);
        if (last) expect(config).toHaveProperty(key, last.values[key]);
      }
    }),
  );
});

test("in any stack of layers, an address that only a project names gets no key from the user", () => {
  fc.assert(
    fc.property(layers, (stack) => {
      const { config, origins } = merge(stack);
      const isUsers = stack.some(
        ({ fromProject, values }) => !fromProject && values["strata.baseUrl"] === config.strata.baseUrl,
      );
      fc.pre(origins["strata.baseUrl"]?.fromProject === true && !isUsers);
      expect(origins["strata.apiKey"]?.source ?? "project").toBe("project");
    }),
  );
});

test("the shipped JSON schema is the one that the schema makes", async () => {
  expect(await Bun.file(join(ROOT, "docs/schema.json")).json()).toEqual(jsonSchema());
});
