import { join } from "node:path";
import { readJson } from "../../config/files.ts";
import type { Layer } from "../../config/merge.ts";
import {
  type CompactionChange,
  fromRelaceBlock,
  nestDotted,
  spellInBlock,
  toRelaceBlock,
} from "../../config/relace-block.ts";
import { saveJson } from "../../config/save.ts";
import type { Route } from "../../config/schema.ts";
import { isTree, type Tree, valueAt } from "../../config/tree.ts";
import { check } from "../../config/validate.ts";
import { messageOf } from "../../failure.ts";
import type { Omp } from "./api.ts";

export interface Place {
  lockFile: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
}

const OLD_PLUGIN = "relace-compact-pi";
const PLUGIN = "strata-pi";
const PROJECT_FOLDERS = [".omp", ".claude", ".codex", ".gemini"];
/** OMP trusts every project, so a project may tune sizes and timers, and nothing that decides where history goes. */
const PROJECT_KEYS = /^relace\.(target|idle|pi\.threshold)/;

function pluginSettings(file: string, plugin: string): Tree {
  const settings = valueAt(readJson(file), ["settings", plugin]);
  return isTree(settings) ? settings : {};
}

/** OMP's own idle settings, where the user has set them, outrank the plugin's. */
function nativeIdle({ pi: { settings } }: Omp): Tree | undefined {
  if (!settings.isConfigured("compaction.idleEnabled")) return undefined;
  const isOn = settings.get("compaction.idleEnabled");
  return {
    compaction: {
      idle: isOn
        ? { timeoutSeconds: settings.get("compaction.idleTimeoutSeconds") }
        : { timeoutSeconds: 0, modelOverrides: {} },
    },
  };
}

/** What OMP keeps in place of pi's `relace` block, lowest first. */
export function ompLayers(omp: Omp, { lockFile, cwd }: Place): { layers: Layer[]; warnings: string[] } {
  const layers: Layer[] = [];
  const warnings: string[] = [];
  function add(source: string, read: () => Tree | undefined, fromProject = false): void {
    try {
      const data = read();
      const checked = data && check(source, data, spellInBlock);
      if (checked) layers.push({ source, rank: "saved", fromProject, values: checked.values });
      warnings.push(...(checked?.warnings ?? []));
    } catch (error) {
      warnings.push(`strata-pi ignores a config. ${messageOf(error)}`);
    }
  }
  const section = (file: string, flat: Tree, routeMarked: boolean): Tree | undefined => {
    const block = nestDotted(flat);
    return block ? fromRelaceBlock(file, block, { routeMarked }) : undefined;
  };

  for (const plugin of [OLD_PLUGIN, PLUGIN])
    add(lockFile, () => section(lockFile, pluginSettings(lockFile, plugin), plugin === PLUGIN));
  for (const file of PROJECT_FOLDERS.map((folder) => join(cwd, folder, "plugin-overrides.json")).reverse()) {
    const allowed = (): [string, unknown][] =>
      Object.entries({ ...pluginSettings(file, OLD_PLUGIN), ...pluginSettings(file, PLUGIN) }).filter(([key]) =>
        PROJECT_KEYS.test(key),
      );
    add(file, () => section(file, Object.fromEntries(allowed()), true), true);
  }
  add("OMP's settings", () => nativeIdle(omp));
  return { layers, warnings };
}

export async function saveInOmp(
  { lockFile }: Place,
  change: CompactionChange,
): Promise<{ file: string; route: Route }> {
  const [old, own] = [OLD_PLUGIN, PLUGIN].map((plugin) => pluginSettings(lockFile, plugin)) as [Tree, Tree];
  const values = toRelaceBlock(nestDotted(own["relace.route"] ? own : old), change);
  await saveJson(
    lockFile,
    Object.entries(values).map(([key, value]) => ({ path: ["settings", PLUGIN, `relace.${key}`], value })),
  );
  return { file: lockFile, route: values.route };
}
