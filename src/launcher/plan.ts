import { delimiter, join } from "node:path";
import type { Loaded, Sources } from "../config/load.ts";
import { type Wanted, wantedBy } from "../config/mirror.ts";
import { checkTarget } from "../config/sizes.ts";
import { lastOf, TRUST_FLAGS } from "../config/trust.ts";
import { PARENT_VARIABLE, type Parent, PROVIDER, STARTUP_VARIABLE, type Startup } from "../hosts/runtime.ts";
import type { Server } from "../server/description.ts";
import { findModel, type ServedModel } from "../server/models.ts";
import { NODE, pathVariableOf, SHIM_PATH, withoutShims } from "./pi.ts";
import { choosesModel, spelledForPi } from "./pi-args.ts";

/** All that a launch has found out. */
export interface Facts {
  sources: Sources;
  loaded: Loaded;
  server: Server;
  program: string[];
  extension: string;
  /** What the user would type to launch like this again. */
  ownCommand: string;
  /** Arguments that keep the replaced extensions out. */
  exclusions: string[];
  /** pi's own folder, when an untrusted project's settings could name another. */
  sessionDir: string | undefined;
  /** What the launcher has said, to say again on pi's screen, which covers it. */
  notices: string[];
}

export interface LaunchPlan {
  model: ServedModel;
  command: string[];
  /** Added to the environment. */
  env: Record<string, string>;
  writes: Wanted;
}

export function planLaunch(facts: Facts): LaunchPlan {
  const { sources, loaded, server, program, extension, exclusions, sessionDir, notices } = facts;
  const { config, origins, agentDir, trusted } = loaded;
  const model = findModel(server, config.strata.model);
  checkTarget(loaded, model.window);
  const piArgs = [...config.pi.args, ...(sources.piArgs ?? [])];
  const has = (...flags: string[]): boolean => lastOf(piArgs, ...flags) !== undefined;
  const path = pathVariableOf(sources.env);
  // Bun would obey the project's files, so a script that an extension starts gets Node.
  const child = {
    script: join(SHIM_PATH, "pi"),
    ...(!config.pi.command && { runtime: NODE }),
  };
  const startup: Startup = {
    settings: { config, origins },
    agentDir,
    server,
    modelIsDefault: !config.strata.model && !choosesModel(piArgs),
    notices: has("-p", "--print", "--mode") ? [] : notices,
    child,
    command: facts.ownCommand,
  };
  const parent: Parent = {
    cwd: sources.cwd,
    flags: sources.flags ?? {},
    trusted,
    trustFlag: lastOf(piArgs, ...TRUST_FLAGS),
  };
  return {
    model,
    command: [
      ...program,
      ...["-e", extension],
      ...(has("--no-extensions", "-ne") ? [] : exclusions),
      // Without a model, pi would quietly take another provider's.
      ...(choosesModel(piArgs) ? [] : ["--model", `${PROVIDER}/${model.id}`]),
      ...(sessionDir ? ["--session-dir", sessionDir] : []),
      ...spelledForPi(piArgs, server),
    ],
    env: {
      [STARTUP_VARIABLE]: JSON.stringify(startup),
      [PARENT_VARIABLE]: JSON.stringify(parent),
      STRATA_PI_NODE: NODE,
      PI_CODING_AGENT_DIR: agentDir,
      [path]: [SHIM_PATH, withoutShims(sources.env[path])].join(delimiter),
      // The bundled pi is upgraded with strata-pi, not by `pi update`.
      ...(!config.pi.command && { PI_SKIP_VERSION_CHECK: "1" }),
    },
    writes: wantedBy(loaded, server),
  };
}
