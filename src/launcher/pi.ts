import { devNull } from "node:os";
import { delimiter, join } from "node:path";
import { expandHome } from "../config/paths.ts";
import { Failure } from "../failure.ts";
import { PI_ENTRY, PI_PACKAGE } from "../hosts/pi/internals.ts";

export const SHIMS = join(import.meta.dir, "shims");
/** Holds the `pi` that a launch puts first on the PATH, for child processes. */
export const SHIM_PATH = join(SHIMS, "path");
/** The command that users run. */
export const STRATA_PI = [join(import.meta.dir, "..", "cli.ts")];

/** Runs a script on this Bun in `cwd`, obeying none of that folder's files. */
export function onBun(script: string, cwd: string): string[] {
  return [
    process.execPath,
    "--cwd=/",
    "--no-env-file",
    `--config=${devNull}`,
    "--no-install",
    join(import.meta.dir, "enter.ts"),
    cwd,
    script,
  ];
}

export function bundledPi(): string {
  return join(Bun.resolveSync(PI_PACKAGE, import.meta.dir), PI_ENTRY);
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
