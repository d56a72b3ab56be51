import type { Settings } from "../config/merge.ts";
import type { Server } from "../server/description.ts";

/** The launcher hands one run's settings to the generated extension as JSON in this variable. */
export const RUN_VARIABLE = "STRATA_PI_RUN";
/** The session's priority and model, which a child pi inherits. */
export const [PRIORITY_VARIABLE, MODEL_VARIABLE] = ["STRATA_PI_PRIORITY", "STRATA_PI_MODEL"];
/** Where the generated extension keeps the run, for a reload and so that an installed copy stands back. */
export const LAUNCHED = Symbol.for("strata-pi.launched");

export const PROVIDER = "strata";

export interface Run extends Settings {
  agentDir: string;
  /** What the server served when last asked. */
  server?: Server | undefined;
  /** The launcher chose the model, because the user named none. */
  modelIsDefault?: boolean;
  /** To show once the session has started. */
  notices: string[];
  /** Stand-ins for `process.argv[1]` and `process.execPath`, which extensions use to start a child pi. */
  child?: { script: string; runtime?: string };
}

/** What a command adds when a higher layer overrides the value that it has just saved. */
export function overrideNotice({ origins }: Settings, key: string): string | undefined {
  const origin = origins[key];
  return origin && (origin.rank !== "saved" || origin.fromProject)
    ? `${origin.source} sets ${key} and overrides it.`
    : undefined;
}
