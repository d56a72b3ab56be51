import type { Sources } from "../config/load.ts";
import type { Settings } from "../config/merge.ts";
import type { Server } from "../server/description.ts";

export const PROVIDER = "strata";

/** The launcher hands its `Startup` to the generated extension as JSON in this variable. */
export const STARTUP_VARIABLE = "STRATA_PI_RUN";
/** How the launch was asked for, as a `Parent`. It holds no key, and stays in the environment. */
export const PARENT_VARIABLE = "STRATA_PI_PARENT";
/** The session's priority and model, which a child pi inherits. */
export const PRIORITY_VARIABLE = "STRATA_PI_PRIORITY";
export const MODEL_VARIABLE = "STRATA_PI_MODEL";
/** Set once the generated extension has loaded, so that an installed copy stands back. */
export const LAUNCHED = Symbol.for("strata-pi.launched");

/** All that a later session, or a child, needs to read the config as the launch did. */
export interface Parent extends Pick<Sources, "cwd" | "flags"> {
  trusted: boolean;
  /** pi's `--approve` or `--no-approve`, if the launch had one. */
  trustFlag?: string | undefined;
}

/** What one session starts from. */
export interface Startup {
  settings: Settings;
  agentDir: string;
  /** What the server served when last asked. */
  server?: Server | undefined;
  /** The launcher chose the model, because the user named none. */
  modelIsDefault?: boolean;
  /** To show once the session has started. */
  notices: string[];
  /** What the user would type to launch like this again. */
  command?: string;
  /** Stand-ins for `process.argv[1]` and `process.execPath`, which extensions use to start a child pi. */
  child?: { script: string; runtime?: string };
}

function frozen<T>(value: T): T {
  if (value && typeof value === "object") for (const inner of Object.values(Object.freeze(value))) frozen(inner);
  return value;
}

/** The settings in force in one session. They never change in place: a command replaces them. */
export class Runtime {
  readonly agentDir: string;
  #settings: Settings;

  constructor({ settings: { config, origins }, agentDir }: Startup) {
    this.agentDir = agentDir;
    this.#settings = frozen({ config, origins });
  }

  get settings(): Settings {
    return this.#settings;
  }

  get config(): Settings["config"] {
    return this.#settings.config;
  }

  /** `origins` names the file that the values were saved in, if they were. */
  change<S extends "strata" | "compaction" | "catalog">(
    section: S,
    values: Partial<Settings["config"][S]>,
    origins: Settings["origins"] = {},
  ): void {
    const config = { ...this.config, [section]: { ...this.config[section], ...values } };
    this.#settings = frozen({ config, origins: { ...this.#settings.origins, ...origins } });
  }

  /** What a command adds when a higher layer overrides the value that it has just saved. */
  overrideNotice(key: string): string | undefined {
    const origin = this.#settings.origins[key];
    const isHigher = origin && (origin.rank !== "saved" || origin.fromProject);
    return isHigher ? `${origin.source} sets ${key} and overrides it.` : undefined;
  }
}
