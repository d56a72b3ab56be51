import { delimiter, join } from "node:path";
import { bunArguments } from "../../bin/start.cjs";
import { expandHome } from "../config/paths.ts";
import { Failure } from "../failure.ts";
import { PI_ENTRY, PI_PACKAGE } from "../hosts/pi/internals.ts";

const BIN = join(import.meta.dir, "..", "..", "bin");
/** Holds the `pi` that a launch puts first on the PATH, for child processes. */
export const SHIM_PATH = join(BIN, "path");
/** The Node that the user's command started on. */
export const NODE = process.env.STRATA_PI_NODE ?? Bun.which("node") ?? process.execPath;
/** The command that users run. */
export const STRATA_PI = [NODE, join(BIN, "strata-pi.cjs")];

/** Runs a script on this Bun in `cwd`, obeying none of that folder's files. */
export function onBun(script: string, cwd: string): string[] {
  return [process.execPath, ...bunArguments(script, cwd)];
}

export function bundledPi(): string {
  return join(Bun.resolveSync(PI_PACKAGE, import.meta.dir), PI_ENTRY);
}

/** Windows spells it `Path`, and a copy of its environment is no longer blind to case. */
export function pathVariableOf(env: NodeJS.ProcessEnv): string {
  return (process.platform === "win32" && Object.keys(env).find((name) => /^path$/i.test(name))) || "PATH";
}

export function withoutShims(path = ""): string {
  return path
    .split(delimiter)
    .filter((folder) => folder !== SHIM_PATH)
    .join(delimiter);
}

/** The program and arguments that start pi. An entry file is run directly, so no shell or `.cmd` shim is involved. */
export function piProgram(command: string | undefined, cwd: string): string[] {
  if (!command) return onBun(bundledPi(), cwd);
  const program = Bun.which(expandHome(command), { PATH: withoutShims(process.env.PATH) });
  if (program) return [program];
  throw new Failure(
    `pi.command is "${command}", which is not a program that can be run. Give its path, and put arguments in pi.args.`,
  );
}
