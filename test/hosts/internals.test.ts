import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isContextOverflow, isRetryableAssistantError, validateToolArguments } from "@earendil-works/pi-ai";
import { builtinProviders } from "@earendil-works/pi-ai/providers/all";
import { DEFAULT_COMPACTION_SETTINGS, estimateTokens } from "@earendil-works/pi-coding-agent";
import * as internals from "../../src/hosts/pi/internals.ts";
import { bundledPi } from "../../src/launcher/pi.ts";
import { overflowText } from "../../src/server/errors.ts";
import { textOf } from "../../src/server/wire.ts";
import { filler, heavy, world } from "../world.ts";

const failed = (errorMessage) => ({ role: "assistant", stopReason: "error", errorMessage });

test("pi's defaults, its Chat Completions client and its words for errors are as we assume", () => {
  const { charsPerToken, ...sizes } = internals.PI_DEFAULTS;
  expect(DEFAULT_COMPACTION_SETTINGS).toMatchObject(sizes);
  expect(estimateTokens({ role: "user", content: "x".repeat(100 * charsPerToken) })).toBe(100);
  expect(
    builtinProviders()
      .find(({ id }) => id === internals.PLAIN_COMPLETIONS_PROVIDER)
      .getModels()[0].api,
  ).toBe("openai-completions");
  for (const words of Object.values(internals.RETRIED)) expect(isRetryableAssistantError(failed(words))).toBe(true);
  expect(isContextOverflow(failed(overflowText({ promptTokens: 9, window: 8 })))).toBe(true);
  const tool = { name: "t", parameters: { type: "object", required: ["a"] } };
  const error = Promise.try(() => validateToolArguments(tool, { name: "t", arguments: {} })).catch(
    ({ message }) => message,
  );
  return expect(error.then(internals.isValidationError)).resolves.toBe(true);
});

test("pi's commands and built-in extensions are the ones that we list", async () => {
  const { stdout } = await world().plainPi("--help");
  const commands = [...stdout.matchAll(/^ {2}pi ([a-z]+)\b/gm)].map(([, name]) => name);
  expect(new Set(commands)).toEqual(new Set(internals.PI_COMMANDS));
  const builtins = readFileSync(join(dirname(bundledPi()), "../extensions/index.js"), "utf8");
  expect([...builtins.matchAll(/name: "([^"]+)"/g)].map(([, name]) => name)).toEqual(internals.BUILTIN_EXTENSIONS);
});

test("pi's system prompt, summary request and session folder are as we read them", async () => {
  const it = world();
  heavy(it);
  it.config({ catalog: { enabled: false }, compaction: { enabled: false } });
  it.write("APPEND_SYSTEM.md", "More.");
  const rules = it.write(join(it.project, "AGENTS.md"), "Be brief.");
  const pi = await it.rpc();
  for (const tag of ["a", "b"]) await pi.prompt(filler(tag, 6000));
  const system = textOf(it.last().request.messages[0].content);
  expect(internals.skillsIn(system)).toHaveLength(12);
  expect(internals.withoutSkills(system)).not.toContain("household");
  expect(internals.contextFilesIn(system)).toEqual([{ path: rules, text: "Be brief." }]);
  const { sections } = (await pi.entries()).find(({ message }) => message?.role === "system").message;
  expect(new Set(Object.keys(sections))).toEqual(internals.PI_SECTIONS);
  expect(dirname((await pi.send({ type: "get_state" })).sessionFile)).toBe(
    internals.sessionFolderOf(it.agent, it.project),
  );
  await pi.send({ type: "compact" });
  expect(
    it
      .turns()
      .slice(1, 3)
      .map(({ request }) => internals.isSummaryRequest(request)),
  ).toEqual([false, true]);
});
