import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { Failure, messageOf } from "../failure.ts";
import { toBaseUrl } from "../server/address.ts";
import { isStrictJson, readJson } from "./files.ts";
import { type Layer, merge, type Rank, type Settings } from "./merge.ts";
import { configFilesIn, readConfigFile } from "./own-files.ts";
import { agentDirOf, expandHome, pathsIn } from "./paths.ts";
import { fromRelaceBlock, spellInBlock } from "./relace-block.ts";
import { resolveKey } from "./stored-key.ts";
import { type Tree, valueAt } from "./tree.ts";
import { isTrusted, lastOf } from "./trust.ts";
import { check } from "./validate.ts";
import { readWriteRecord, withoutWritten } from "./write-record.ts";

export interface Sources {
  cwd: string;
  env: NodeJS.ProcessEnv;
  piArgs?: string[];
  flags?: { baseUrl?: string | undefined; model?: string | undefined; config?: string | undefined };
  /** The launcher picks a Strata model unless `piArgs` name another. */
  isLaunch?: boolean | undefined;
  /** For a host other than pi: its folder, and the layers that it keeps in place of pi's `relace` block. */
  host?: { agentDir: string; layers: Layer[] };
  /** Collects a bad file's failure and goes on without that file. */
  onFailure?: (failure: Failure) => void;
}

export interface Loaded extends Settings {
  agentDir: string;
  layers: Layer[];
  trusted: boolean;
  /** Project files that were neither read nor run, relative to the project. */
  skipped: string[];
  /** pi's global settings; undefined when the file does not parse. */
  piSettings: Tree | undefined;
  piReadsSettings: boolean;
  warnings: string[];
}

const PROJECT_RESOURCES = [
  "settings.json",
  "ratel.json",
  "mcp.json",
  "extensions",
  "skills",
  "prompts",
  "SYSTEM.md",
  "APPEND_SYSTEM.md",
];
const inSection = (key: string): string => key.replace(/^\w+\./, "");

/** pi's `--api-key` is for the chosen model's provider. A bare name could be anyone's, and another's key must not reach Strata. */
function keyIn({ piArgs = [], flags, isLaunch }: Sources, warn: (text: string) => void): string | undefined {
  const valueAfter = (flag: string): string | undefined =>
    lastOf(piArgs, flag) ? piArgs[piArgs.lastIndexOf(flag) + 1] : undefined;
  const [key, model] = [valueAfter("--api-key"), valueAfter("--model") ?? flags?.model];
  const provider = valueAfter("--provider") ?? (model ? /^([^/]+)\//.exec(model)?.[1] : isLaunch ? "strata" : "");
  if (key && isLaunch && provider === undefined)
    warn(
      `--api-key is not sent to Strata, since "${model}" may be another provider's model. If it is Strata's, write --model strata/${model}.`,
    );
  return provider === "strata" ? key : undefined;
}

export async function loadConfig({
  cwd,
  env,
  piArgs = [],
  flags = {},
  isLaunch,
  host,
  onFailure,
}: Sources): Promise<Loaded> {
  const agentDirFlag = piArgs.includes("--agent-dir") ? piArgs[piArgs.lastIndexOf("--agent-dir") + 1] : undefined;
  const agentDir = host?.agentDir ?? (agentDirFlag ? resolve(cwd, expandHome(agentDirFlag)) : agentDirOf(env));
  const paths = pathsIn(agentDir);
  const saved: Layer[] = [...(host?.layers ?? [])];
  const chosen: Layer[] = [];
  const warnings: string[] = [];

  const attempt = async <T>(work: () => T | Promise<T>): Promise<T | undefined> => {
    try {
      return await work();
    } catch (error) {
      if (!onFailure || !(error instanceof Failure)) throw error;
      onFailure(error);
      return undefined;
    }
  };
  const add = (
    layer: Omit<Layer, "values">,
    read: () => Tree | undefined,
    spell?: (key: string) => string,
  ): Promise<void> =>
    attempt(() => {
      const data = read();
      if (!data) return;
      const checked = check(layer.source, data, spell);
      warnings.push(...checked.warnings);
      if (layer.rank === "saved") saved.push({ ...layer, values: checked.values });
      else chosen.push({ ...layer, values: checked.values });
    });
  const addOwn = (rank: Rank, [file, ...others]: string[]): Promise<void> =>
    attempt(async () => {
      if (others.length > 0)
        throw new Failure(`There is more than one config: ${[file, ...others].join(", ")}. Keep one.`);
      for (const part of file ? await readConfigFile(file) : []) {
        await add({ source: part.file, rank, fromProject: rank === "project" }, () => part.data);
      }
    });
  /** pi goes on without a broken file of its own, so we do too. */
  const readPiFile = (file: string): Tree | undefined => {
    try {
      return readJson(file) ?? {};
    } catch (error) {
      warnings.push(messageOf(error));
      return undefined;
    }
  };

  const piSettings = readPiFile(paths.settings);
  const piReadsSettings = piSettings !== undefined && isStrictJson(paths.settings);
  if (piSettings && !piReadsSettings)
    warnings.push(
      `${paths.settings} has a comment or a trailing comma, so pi ignores it. Remove them; it was left as it is.`,
    );
  const { $schema: _, apiKeyFor, ...strata } = (await attempt(() => readJson(paths.strata))) ?? {};
  const ownValues = (): Tree | undefined =>
    Object.keys(strata).length > 0
      ? { strata: withoutWritten(strata, readWriteRecord(paths.record).strata) }
      : undefined;
  await add({ source: paths.strata, rank: "saved", keyFor: toBaseUrl(String(apiKeyFor ?? "")) }, ownValues, inSection);
  const login = readPiFile(paths.auth)?.strata;
  const keyFor = toBaseUrl(String(valueAt(login, ["env", "STRATA_BASE_URL"]) ?? ""));
  const stored = valueAt(login, ["key"]);
  const apiKey =
    typeof stored === "string" ? resolveKey(stored, { ...env, ...(valueAt(login, ["env"]) as object) }) : stored;
  if (stored && !apiKey)
    warnings.push(
      `The Strata key in ${paths.auth} names a command that failed or a variable that is not set, so it is not used. Correct it, or use /login.`,
    );
  if (login) await add({ source: paths.auth, rank: "saved", keyFor }, () => ({ strata: { apiKey } }));
  const block = piSettings?.relace;
  if (block)
    await add({ source: paths.settings, rank: "saved" }, () => fromRelaceBlock(paths.settings, block), spellInBlock);

  await addOwn("user", configFilesIn(agentDir));
  const userArgs = (chosen.findLast(({ values }) => values["pi.args"])?.values["pi.args"] ?? []) as string[];
  const trusted = (await attempt(() => isTrusted(cwd, agentDir, [...userArgs, ...piArgs], piSettings ?? {}))) ?? false;
  const named = flags.config === undefined ? [] : [resolve(cwd, expandHome(flags.config))];
  const projectFiles = resolve(cwd) === agentDir ? [] : configFilesIn(cwd).filter((file) => !named.includes(file));
  if (trusted) {
    const settings = join(cwd, ".pi", "settings.json");
    const ratel = join(cwd, ".pi", "ratel.json");
    const local = readPiFile(settings)?.relace;
    const routeMarked = Boolean(block) && valueAt(local, ["enabled"]) === undefined;
    if (local)
      await add(
        { source: settings, rank: "saved", fromProject: true },
        () => fromRelaceBlock(settings, local, { routeMarked }),
        spellInBlock,
      );
    if (existsSync(ratel))
      await add({ source: ratel, rank: "saved", fromProject: true }, () => ({ catalog: readJson(ratel) }), inSection);
    await addOwn("project", projectFiles);
  }
  await addOwn("file", named);

  const piKey = keyIn({ cwd, env, flags, isLaunch, piArgs: [...userArgs, ...piArgs] }, (text) => warnings.push(text));
  for (const [source, rank, value, data] of [
    ["STRATA_BASE_URL", "environment", env.STRATA_BASE_URL, (baseUrl: string) => ({ strata: { baseUrl } })],
    ["STRATA_API_KEY", "environment", env.STRATA_API_KEY, (apiKey: string) => ({ strata: { apiKey } })],
    [
      "RELACE_API_TOKEN",
      "environment",
      env.RELACE_API_TOKEN,
      (apiKey: string) => ({ compaction: { relace: { apiKey } } }),
    ],
    ["RELACE_API_KEY", "environment", env.RELACE_API_KEY, (apiKey: string) => ({ compaction: { relace: { apiKey } } })],
    ["--base-url", "flags", flags.baseUrl, (baseUrl: string) => ({ strata: { baseUrl } })],
    ["--api-key", "flags", piKey, (apiKey: string) => ({ strata: { apiKey } })],
    ["--model", "flags", flags.model, (model: string) => ({ strata: { model } })],
  ] as const) {
    if (value)
      await add(
        { source, rank },
        () => data(value),
        () => "the value",
      );
  }

  const layers = [...saved, ...chosen];
  const present = [
    ...projectFiles,
    ...PROJECT_RESOURCES.map((name) => join(cwd, ".pi", name)).filter((path) => existsSync(path)),
  ];
  const skipped = trusted ? [] : present.map((path) => path.slice(cwd.length + 1));
  const settings = (await attempt(() => merge(layers))) ?? merge(layers.map(withoutTarget));
  return { ...settings, agentDir, layers, trusted, skipped, piSettings, piReadsSettings, warnings };
}

function withoutTarget(layer: Layer): Layer {
  const { "compaction.target": _, ...values } = layer.values;
  return { ...layer, values };
}

export function skippedNotice(skipped: string[]): string {
  return `Skipped ${skipped.join(", ")}: this project is not trusted. To trust it, use /trust in pi and restart, or pass --approve for one run.`;
}
