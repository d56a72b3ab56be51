import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { Failure, messageOf } from "../failure.ts";
import { defineConfig } from "../index.ts";
import { oneLine } from "../terminal/text.ts";
import { readData, readText } from "./files.ts";
import { isTree, type Tree } from "./tree.ts";

const ENDINGS = ["ts", "mts", "js", "mjs", "json", "jsonc", "yaml", "yml", "toml"];
const IMPORTED = Symbol.for("strata-pi.imported-config");
const isCode = (file: string): boolean => /\.[cm]?[jt]s$/.test(file);

export interface ConfigFile {
  file: string;
  data: Tree;
}

export function configFilesIn(folder: string): string[] {
  return ENDINGS.map((ending) => join(folder, `strata-pi.config.${ending}`)).filter((file) => existsSync(file));
}

/** Files that were probably meant as a config, such as Notepad's `strata-pi.config.json.txt`. */
export function configLookalikesIn(folder: string): string[] {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  const alike =
    /^\.?strata[-_.]?pi(?:[-_.]?(?:config|conf|rc)\b|\.(?:jsonc?|ya?ml|toml)\b)|^strata\.(?:config\.|json\.txt$)/i;
  return names
    .filter((name) => alike.test(name) && !/\.(?:bak|lock|tmp)$|~$/.test(name))
    .map((name) => join(folder, name));
}

/** A config and the files that it extends, lowest first. */
export async function readConfigFile(file: string): Promise<ConfigFile[]> {
  if (!existsSync(file)) throw new Failure(`The config ${file} does not exist. Check the path.`);
  // c12 takes longer to import than all the rest of a launch, and plain data needs nothing of it.
  const plain = isCode(file) ? undefined : await readData(file);
  if (plain && !plain.extends) return [{ file, data: plain }];

  const { loadConfig } = await import("c12");
  // With this, Bun imports a config that uses `defineConfig` by itself, which is 100 ms quicker than jiti's transpiler.
  globalThis.Bun?.plugin({
    name: "strata-pi",
    setup: (build) => void build.module("strata-pi", () => ({ exports: { defineConfig }, loader: "object" })),
  });
  // The runtime keeps what it has imported, and would miss an edit.
  const isReread = IMPORTED in globalThis;
  Object.assign(globalThis, { [IMPORTED]: true });
  const seen: string[] = [];
  const { layers = [] } = await loadConfig({
    cwd: dirname(file),
    configFile: basename(file),
    rcFile: false,
    giget: false,
    envName: false,
    // jiti's cache would copy a key to disk.
    jitiOptions: {
      fsCache: false,
      virtualModules: { "strata-pi": { defineConfig } },
      ...(isReread && { tryNative: false }),
    },
    async resolve(source, { cwd = "." }) {
      const path = source === "." ? file : resolve(cwd, source);
      if (seen.push(path) > 20) throw new Failure(`${file} extends more than 20 files, or itself. Remove the loop.`);
      if (readText(path) === undefined)
        throw new Failure(`${file} extends "${oneLine(source)}", which is not a local file.`);
      return isCode(path) ? undefined : { config: (await readData(path)) ?? {}, configFile: path, cwd: dirname(path) };
    },
  }).catch((error: unknown) => {
    if (error instanceof Failure) throw error;
    // The error's own words can quote a key.
    const reason =
      error instanceof ReferenceError
        ? "it uses a name that is not defined, or text without quotes"
        : oneLine(
            messageOf(error)
              .split("\n")[0]
              ?.replace(/(["'`]).*/, "…") ?? "",
          );
    throw new Failure(`${seen.at(-1) ?? file} could not be run: ${reason}. Correct it; it was left as it is.`);
  });
  if (layers.length === 0 || !layers.every(({ config }) => isTree(config))) {
    throw new Failure(`${file} must export its settings: export default defineConfig({ … }).`);
  }
  return layers
    .map(({ config, configFile }) => ({ file: resolve(dirname(file), configFile ?? file), data: config as Tree }))
    .reverse();
}
