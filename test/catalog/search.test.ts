import { expect, test } from "bun:test";
import { join } from "node:path";
import fc from "fast-check";
import { Catalog } from "../../src/catalog/catalog.ts";
import { listNames } from "../../src/catalog/layout.ts";
import { SearchIndex } from "../../src/catalog/search/capabilities.ts";
import { ROOT, world } from "../world.ts";

const CATALOG = Object.entries({
  createPullRequest: "Propose changes to a repository.",
  "pdf-forms": "Fill in PDF forms. Do not use for spreadsheets or spreadsheet formulas.",
  sheets: "Edit a spreadsheet.",
  a: "查询城市的天气预报",
  b: "이메일을 보냅니다",
  c: "Переводит документы на другой язык",
  d: "Résume un fichier vidéo",
  e: "画像を生成します",
}).map(([name, description]) => ({ id: name, kind: "tool", name, description }));
const search = (query, entries = CATALOG) => new SearchIndex(entries).search(query);

test.each([
  ["creating pull requests", "createPullRequest"],
  ["spreadsheet formulas", "sheets"],
  ["spredsheet", "sheets"],
  ["明天天气怎么样", "a"],
  ["이메일 보내기", "b"],
  ["перевод документа", "c"],
  ["resume video", "d"],
  ["猫の画像", "e"],
  ["zzyzx", undefined],
  ["the", undefined],
])("%s finds %s", (query, name) => expect(search(query)[0]?.capability.name).toBe(name));

test("in any catalog, an entry's exact name puts it first", () => {
  const entries = fc.uniqueArray(
    fc.record({ name: fc.stringMatching(/^[a-z_-]{1,12}$/), description: fc.string({ unit: "grapheme" }) }),
    { minLength: 1, selector: ({ name }) => name },
  );
  fc.assert(fc.property(entries, (all) => void expect(search(all[0].name, all)[0].capability).toBe(all[0])));
});

test("the list of hidden names is grouped, and stays short for thousands", () => {
  expect(listNames(["gh__b", "solo", "gh__a"])).toBe("gh__{a,b} solo");
  expect(
    listNames(Array.from({ length: 5000 }, (_, index) => `server${index % 900}__tool${index}`)).length,
  ).toBeLessThan(1600);
});

test("search-quality prints rankings that a scorer can read", async () => {
  const it = world();
  it.write("sets/one/catalog.json", CATALOG);
  it.write(
    "sets/one/queries.jsonl",
    '{"id":"q1","query":"spreadsheet","relevant":["sheets"]}\n{"id":"q2","query":"zzyzx","relevant":["a"]}\n',
  );
  const run = async (...args) =>
    (await it.exec([process.execPath, join(ROOT, "scripts/search-quality.ts"), join(it.agent, "sets"), ...args]))
      .stdout;
  expect(Bun.JSONL.parse(await run("--rankings"))).toEqual([
    { set: "one", query: "q1", ranked: ["sheets"] },
    { set: "one", query: "q2", ranked: [] },
  ]);
  expect(await run()).toMatch(/macro average │ 50\.0/);
});

test("a catalog past its limit refuses a search, and names the limit", () => {
  const catalog = new Catalog();
  catalog.tools = Array.from({ length: 20_001 }, (_, index) => ({ name: `tool${index}`, description: "" }));
  expect(() => catalog.search({ query: "tool" }, {})).toThrow("past the limit of 20,000");
});
