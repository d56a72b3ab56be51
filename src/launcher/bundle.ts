import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathsIn } from "../config/paths.ts";
import { writeFile } from "../config/save.ts";
import { Failure } from "../failure.ts";

const SOURCE = join(import.meta.dir, "..");
const BUNDLED_FOLDERS = ["hosts", "catalog", "config", "context", "server", "terminal"];

/** jsonc-parser's main file finds its parts at run time, and ofetch's for Node brings 100 kB of polyfill. */
const ENTRIES: Record<string, string> = { "jsonc-parser": "../esm/main.js", ofetch: "index.mjs" };
const LEAN_ENTRIES: Bun.BunPlugin = {
  name: "lean entries",
  setup(build) {
    build.onResolve({ filter: /^(jsonc-parser|ofetch)$/ }, ({ path }) => ({
      path: join(Bun.resolveSync(path, SOURCE), "..", ENTRIES[path] as string),
    }));
    // Only a later session reads a config, and few need these. They load from where they are installed.
    build.onResolve({ filter: /^(c12|confbox\/\w+)$/ }, ({ path }) => ({
      path: Bun.resolveSync(path, SOURCE),
      external: true,
    }));
  },
};

/** Named by a hash of all that goes into it, so a launch need not build it to find it. */
export function extensionFile(agentDir: string): string {
  const files = BUNDLED_FOLDERS.flatMap((folder) =>
    readdirSync(join(SOURCE, folder), { recursive: true, encoding: "utf8" })
      .filter((name) => name.endsWith(".ts"))
      .map((name) => join(folder, name)),
  );
  const hash = new Bun.CryptoHasher("sha256").update(SOURCE);
  for (const file of ["../package.json", "failure.ts", "index.ts", "launcher/bundle.ts", ...files.sort()])
    hash.update(readFileSync(join(SOURCE, file)));
  return join(pathsIn(agentDir).own, `strata-pi-${hash.digest("hex").slice(0, 16)}.js`);
}

/** One file for Node or Bun. pi supplies its own packages. */
export async function ensureExtension(file: string): Promise<void> {
  if (existsSync(file)) return;
  // The bundler resolves even its entry through the tsconfig.json of the current folder, which may be a stranger's.
  const cwd = process.cwd();
  process.chdir(SOURCE);
  const { outputs, logs } = await Bun.build({
    entrypoints: [join(SOURCE, "hosts", "pi", "launched.ts")],
    target: "node",
    external: ["@earendil-works/*"],
    minify: true,
    throw: false,
    plugins: [LEAN_ENTRIES],
  }).finally(() => process.chdir(cwd));
  const code = await outputs[0]?.text();
  if (!code) throw new Failure(`The extension could not be built (${logs[0]?.message}). Install strata-pi again.`);
  writeFile(file, code);
}
