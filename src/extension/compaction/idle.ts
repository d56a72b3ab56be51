import type { Settings } from "../../config/merge.ts";
import { matchesGlob } from "../globs.ts";
import { PROVIDER } from "../run.ts";

export interface ModelName {
  provider: string;
  id: string;
}

/** A glob with a slash is matched against `provider/id`, and one without against the id. The longest match wins. */
export function idleSecondsFor({ config }: Settings, { provider, id }: ModelName): number {
  const { timeoutSeconds, modelOverrides } = config.compaction.idle;
  const matches = Object.entries(modelOverrides).filter(([glob]) =>
    matchesGlob(glob.includes("/") ? `${provider}/${id}` : id, glob),
  );
  return matches.sort(([a], [b]) => b.length - a.length)[0]?.[1] ?? timeoutSeconds;
}

/**
 * `beforeNextTurn` saves a paid call that may never be needed. The digest is free, and waiting would put Strata's
 * re-read in front of the user's next turn, so with no idle setting at all that case compacts in the background.
 */
export function idleModeFor(
  { config, origins }: Settings,
  { provider }: ModelName,
): "beforeNextTurn" | "backgroundAuto" {
  const isUntouched = !Object.keys(origins).some((key) => key.startsWith("compaction.idle."));
  return isUntouched && provider === PROVIDER && config.compaction.route === "local"
    ? "backgroundAuto"
    : config.compaction.idle.mode;
}

/** Counts the pause after a run. */
export class IdleTimer {
  #timer: NodeJS.Timeout | undefined;
  #isDue = false;

  start(settings: Settings, model: ModelName, compactNow: () => void, canWait = true): void {
    this.stop();
    const seconds = idleSecondsFor(settings, model);
    if (seconds === 0) return;
    this.#timer = setTimeout(() => {
      if (!canWait || idleModeFor(settings, model) === "backgroundAuto") compactNow();
      else this.#isDue = true;
    }, seconds * 1000).unref();
  }

  /** Whether a compaction was waiting for the next turn. */
  stop(): boolean {
    clearTimeout(this.#timer);
    const wasDue = this.#isDue;
    this.#isDue = false;
    return wasDue;
  }
}
