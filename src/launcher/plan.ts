import { delimiter, join } from "node:path";
import type { Loaded, Sources } from "../config/load.ts";
import { checkTarget } from "../config/merge.ts";
import { type Wanted, wantedBy } from "../config/mirror.ts";
import { lastOf } from "../config/trust.ts";
import { PROVIDER, RUN_VARIABLE, type Run } from "../extension/run.ts";
import { findModel, type ServedModel, type Server } from "../strata/models.ts";
import { SHIM_PATH, SHIMS, withoutShims } from "./pi.ts";

/** How a child pi finds the launch that it came from. Holds no key. */
export const PARENT_VARIABLE = "STRATA_PI_PARENT";
export type Parent = Pick<Sources, "cwd" | "flags"> & { trusted: boolean };

/** All that a launch has found out. */
export interface Facts {
  sources: Sources;
  loaded: Loaded;
  server: Server;
  program: string[];
  extension: string;
  /** Arguments that keep the replaced extensions out. */
  exclusions: string[];
  /** pi's own folder, when an untrusted project's settings could name another. */
  sessionDir: string | undefined;
  /** What the launcher has said, to say again on pi's screen, which covers it. */
  notices: string[];
}

export interface Plan {
  model: ServedModel;
  command: string[];
  /** Added to the environment. */
  env: Record<string, string>;
  writes: Wanted;
}

/** pi would take the `-5` of `--strata-priority -5` for another option. */
function joinNegativePriority(args: string[]): string[] {
  const at = args.findIndex((arg, index) => arg === "--strata-priority" && /^-\d+$/.test(args[index + 1] ?? ""));
  return at < 0 ? args : args.toSpliced(at, 2, `${args[at]}=${args[at + 1]}`);
}

export function planLaunch({
  sources,
  loaded,
  server,
  program,
  extension,
  exclusions,
  sessionDir,
  notices,
}: Facts): Plan {
  const { config, origins, agentDir, trusted } = loaded;
  const model = findModel(server, config.strata.model);
  checkTarget(loaded, model.window);
  const piArgs = [...config.pi.args, ...(sources.piArgs ?? [])];
  const has = (...flags: string[]): boolean => lastOf(piArgs, ...flags) !== undefined;
  const choosesModel =
    has("--model") || (has("--provider") && piArgs[piArgs.lastIndexOf("--provider") + 1] !== PROVIDER);

  const child = {
    script: join(SHIM_PATH, "pi"),
    ...(!config.pi.command && !trusted && { runtime: join(SHIMS, "bun") }),
  };
  const run: Run = {
    config,
    origins,
    agentDir,
    server,
    notices: has("-p", "--print", "--mode") ? [] : notices,
    ...(process.platform !== "win32" && { child }),
  };
  const parent: Parent = { cwd: sources.cwd, flags: { ...sources.flags, model: model.id }, trusted };
  return {
    model,
    command: [
      ...program,
      ...["-e", extension],
      ...(has("--no-extensions", "-ne") ? [] : exclusions),
      // Without a model, pi would quietly take another provider's.
      ...(choosesModel ? [] : ["--model", `${PROVIDER}/${model.id}`]),
      ...(sessionDir ? ["--session-dir", sessionDir] : []),
      ...joinNegativePriority(piArgs),
    ],
    env: {
      [RUN_VARIABLE]: JSON.stringify(run),
      [PARENT_VARIABLE]: JSON.stringify(parent),
      STRATA_PI_BUN: process.execPath,
      STRATA_PI_CHILD: join(import.meta.dir, "child.ts"),
      PI_CODING_AGENT_DIR: agentDir,
      PATH: [SHIM_PATH, withoutShims(sources.env.PATH)].join(delimiter),
      // The bundled pi is upgraded with strata-pi, not by `pi update`.
      ...(!config.pi.command && { PI_SKIP_VERSION_CHECK: "1" }),
    },
    writes: wantedBy(loaded, server),
  };
}
