import { findServer } from "../config/discovery.ts";
import { type Loaded, loadConfig, type Sources } from "../config/load.ts";
import { isTree } from "../config/tree.ts";
import { messageOf } from "../failure.ts";
import { withoutKeys } from "../launcher/pi-args.ts";
import { findModel } from "../server/models.ts";
import { printable } from "../terminal/text.ts";
import { type Finding, fail, failWith, ok } from "./finding.ts";
import { measureFixedPrompt } from "./fixed-prompt.ts";
import { checkBun, checkPi, checkSubagents, REPAIR } from "./program-checks.ts";
import { checkModel, checkServer, checkWindow } from "./server-checks.ts";
import {
  checkFolder,
  checkLayers,
  checkModelsFile,
  checkOldExtensions,
  checkProxy,
  checkReserve,
  checkRoute,
  checkTrust,
  checkUnread,
} from "./settings-checks.ts";

export interface Examination {
  healthy: boolean;
  findings: Finding[];
  /** Every effective value, by dotted key. */
  config: Record<string, { value: unknown; source: string }>;
}

function effectiveValues({ config, origins }: Loaded): Examination["config"] {
  const walk = (value: unknown, key: string): [string, Examination["config"][string]][] => {
    if (isTree(value) && !origins[key] && Object.keys(value).length > 0)
      return Object.entries(value).flatMap(([name, inner]) => walk(inner, `${key}.${name}`));
    const masked = key === "pi.args" ? withoutKeys(value as string[]) : value;
    return value === undefined
      ? []
      : [[key, { value: key.endsWith("apiKey") ? "[set]" : masked, source: origins[key]?.source ?? "default" }]];
  };
  return Object.fromEntries(
    (["strata", "compaction", "catalog", "pi"] as const).flatMap((section) => walk(config[section], section)),
  );
}

/** Runs every check that it can, whatever has failed before it. */
export async function examine(sources: Sources): Promise<Examination> {
  const findings: Finding[] = [checkBun()];
  async function run(name: string, check: () => Finding | Finding[] | Promise<Finding | Finding[]>): Promise<void> {
    try {
      findings.push(...[await check()].flat());
    } catch (error) {
      findings.push(failWith(name, messageOf(error)));
    }
  }

  let loaded = await loadConfig({
    ...sources,
    onFailure: ({ message }) => findings.push(failWith("config", message)),
  });
  await run("config", () => checkLayers(loaded));
  await run("config", () => checkUnread(loaded, sources.cwd));
  await run("pi", () => checkPi(loaded, sources.env));
  const fixed = await measureFixedPrompt(loaded, sources.cwd, sources.env).then(
    (tokens) => findings.push(ok("extension", "The extension works in pi, beside your own.")) && tokens,
    (error: unknown) =>
      void findings.push(
        fail(
          "extension",
          `pi does not start with your extensions and ours: ${messageOf(error)}`,
          `Remove the extension that it names. ${REPAIR}`,
        ),
      ),
  );
  await run("subagents", () => checkSubagents(loaded, sources.env));
  await run("folder", () => checkFolder(loaded));
  await run("trust", () => checkTrust(loaded));
  await run("proxy", () => checkProxy(loaded, sources.env));
  const found = await findServer(loaded, sources.env).catch(
    (error: unknown) => void findings.push(failWith("server", messageOf(error))),
  );
  const server = found?.server;
  loaded = found?.loaded ?? loaded;
  if (server) {
    await run("server", () => checkServer(loaded, server));
    await run("model", () => checkModel(loaded, server));
    if (fixed && findings.at(-1)?.status !== "fail") await run("window", () => checkWindow(loaded, server, fixed));
  }
  await run("compaction", () => checkRoute(loaded));
  await run("leftovers", () => checkModelsFile(loaded));
  await run("leftovers", () => checkReserve(loaded, server && findModel(server).window));
  await run("leftovers", () => checkOldExtensions(loaded, sources.cwd));
  if (findings.at(-1)?.check !== "leftovers") findings.push(ok("leftovers", "Nothing is left from an earlier set-up."));
  return { healthy: findings.every(({ status }) => status !== "fail"), findings, config: effectiveValues(loaded) };
}

const MARKS = { ok: "✓", warn: "!", fail: "✗" };

export function reportOf({ healthy, findings, config }: Examination): string {
  const set = Object.entries(config).filter(([, { source }]) => source !== "default");
  return printable(
    [
      ...findings.map(
        ({ check, status, detail, remedy }) =>
          `${MARKS[status]} ${check}: ${detail}${remedy ? `\n    → ${remedy}` : ""}`,
      ),
      "",
      set.length > 0
        ? "Values that are not defaults (--json lists all):"
        : "Every value is a default (--json lists them).",
      ...set.map(([key, { value, source }]) => `  ${key} = ${JSON.stringify(value)}, from ${source}`),
      "",
      healthy ? "Healthy." : `${findings.filter(({ status }) => status === "fail").length} problem(s) found.`,
    ].join("\n"),
  );
}
