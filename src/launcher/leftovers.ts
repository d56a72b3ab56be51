import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { readJson } from "../config/files.ts";
import type { Loaded } from "../config/load.ts";
import { expandHome, isWithin } from "../config/paths.ts";
import { type Tree, valueAt } from "../config/tree.ts";
import { BUILTIN_EXTENSIONS } from "../hosts/pi/internals.ts";

const REPLACED = ["pi-strata", "relace-compact-pi", "pi-context-ratel"];

/** One of the three replaced extensions, still installed. */
export interface Leftover {
  name: string;
  /** As pi's settings or its extensions folder name it. */
  source: string;
  path: string;
  remedy: string;
}

function readOrNothing(file: string): Tree | undefined {
  try {
    return readJson(file);
  } catch {
    return undefined;
  }
}

function leftoversIn(folder: string, settings: Tree | undefined, scopeFlag: string): Leftover[] {
  const list = (key: string): string[] => {
    const entries = settings?.[key];
    return Array.isArray(entries)
      ? entries.map((entry) => String(valueAt(entry, ["source"]) ?? entry)).filter((source) => !/^[-!]/.test(source))
      : [];
  };
  const own = join(folder, "extensions");
  const candidates = [
    ...list("packages").map((source) => ({ source, remedy: `Run: strata-pi remove ${source}${scopeFlag}` })),
    ...list("extensions").map((source) => ({
      source,
      remedy: `Take it out of "extensions" in ${join(folder, "settings.json")}.`,
    })),
    ...(existsSync(own) ? readdirSync(own) : []).map((name) => ({
      source: join(own, name),
      remedy: `Delete ${join(own, name)}.`,
    })),
  ];
  return candidates.flatMap((candidate) => {
    const path = resolve(folder, expandHome(candidate.source));
    const spellings = [
      readOrNothing(join(path, "package.json"))?.name ?? candidate.source.split(/[/\\:@#]|\.(?:git|[jt]s)$/),
    ].flat();
    const name = REPLACED.find((replaced) => spellings.includes(replaced));
    return name ? [{ ...candidate, name, path }] : [];
  });
}

export function findLeftovers({ agentDir, piSettings, trusted }: Loaded, cwd: string): Leftover[] {
  const project = join(cwd, ".pi");
  return [
    ...leftoversIn(agentDir, piSettings, ""),
    ...(trusted ? leftoversIn(project, readOrNothing(join(project, "settings.json")), " -l") : []),
  ];
}

/** pi cannot skip one extension, and their tools and flags clash with ours. So this turns all off, and names the rest. */
export async function argsWithout(
  leftovers: Leftover[],
  { agentDir, trusted }: Loaded,
  cwd: string,
): Promise<string[]> {
  if (leftovers.length === 0) return [];
  const { DefaultPackageManager, SettingsManager } = await import("@earendil-works/pi-coding-agent");
  const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted: trusted });
  const builtinExtensions = BUILTIN_EXTENSIONS;
  const { extensions } = await new DefaultPackageManager({ cwd, agentDir, settingsManager, builtinExtensions }).resolve(
    async () => "skip",
  );
  const isLeftover = (path: string, source: string): boolean =>
    leftovers.some((old) => old.source === source || isWithin(old.path, path));
  const kept = extensions.filter(({ enabled, path, metadata }) => enabled && !isLeftover(path, metadata.source));
  return ["--no-extensions", ...kept.flatMap(({ path }) => ["-e", path])];
}
