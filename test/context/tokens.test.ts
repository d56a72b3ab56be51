import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { estimateTokens } from "../../src/context/tokens.ts";
import { qwenTokens } from "../qwen.ts";
import { sample } from "../samples.ts";
import { ROOT } from "../world.ts";

const start = (path) => readFileSync(join(ROOT, path), "utf8").slice(0, 8000);

test.each([
  ...["csv", "log", "base64", "chinese"].map((kind) => [kind, sample(kind, 4000)]),
  ["a lock file", start("package-lock.json")],
  ["code", start("src/config/load.ts")],
  ["prose", start("docs/migrating.md")],
  ["a manual", start("docs/servers.md")],
])("the estimate of %s is within 15%% of Qwen's count", (_, text) => {
  expect(estimateTokens(text) / qwenTokens(text)).toBeWithin(0.85, 1.15);
});

test("more text never has fewer tokens", () => {
  const text = fc.string({ unit: "binary" });
  fc.assert(fc.property(text, text, (a, b) => estimateTokens(a + b) >= estimateTokens(a)));
});
