import { devNull } from "node:os";
import { delimiter, join } from "node:path";
import { expandHome } from "../config/paths.ts";
import { Failure } from "../failure.ts";

export const PI_PACKAGE = "@earendil-works/pi-coding-agent";
export const SHIMS = join(import.meta.dir, "shims");
/** Holds the `pi` that a launch puts first on the PATH, for child processes. */
export const SHIM_PATH = join(SHIMS, "path");

/** Bun would otherwise run the current folder's bunfig.toml preload, load its .env, and fetch missing packages. */
export const SAFE_BUN = [process.execPath, "--no-env-file", `--config=${devNull}`, "--no-install"];

export function withoutShims(path = ""): string {
  return path
    .split(delimiter)
    .filter((folder) => folder !== SHIM_PATH)
    .join(delimiter);
}

/** The program and arguments that start pi. An entry file is run directly, so no shell or `.cmd` shim is involved. */
export function piProgram(command: string | undefined, env: NodeJS.ProcessEnv): string[] {
  if (!command) return [...SAFE_BUN, join(Bun.resolveSync(PI_PACKAGE, import.meta.dir), "..", "bundle", "cli.js")];
  const program = Bun.which(expandHome(command), { PATH: withoutShims(env.PATH) });
  if (program) return [program];
  throw new Failure(
    `pi.command is "${command}", which is not a program that can be run. Give its path, and put arguments in pi.args.`,
  );
}
