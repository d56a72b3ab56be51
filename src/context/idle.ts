import { matchesGlob } from "../config/globs.ts";
import type { Settings } from "../config/merge.ts";
import type { Trigger } from "./triggers.ts";

export interface ModelName {
  provider: string;
  id: string;
}

/** A glob with a slash is matched against `provider/id`, and one without against the id. The longest match wins. */
function idleSecondsFor({ config }: Settings, { provider, id }: ModelName): number {
  const { timeoutSeconds, modelOverrides } = config.compaction.idle;
  const matches = Object.entries(modelOverrides).filter(([glob]) =>
    matchesGlob(glob.includes("/") ? `${provider}/${id}` : id, glob),
  );
  return matches.sort(([a], [b]) => b.length - a.length)[0]?.[1] ?? timeoutSeconds;
}

export interface IdlePolicy {
  /** 0 is off. */
  seconds: number;
  mode: "beforeNextTurn" | "backgroundAuto";
  trigger: Trigger;
}

/**
 * A hosted model's cache lapses in a pause, so compacting then is free. A local server keeps its cache, and the model
 * would lose what it has just read. With no idle key set, a pause there compacts only a prompt that the next run's end
 * would compact anyway, and in the background, where the re-read is hidden.
 */
export function idlePolicy(settings: Settings, model: ModelName, isLocal: boolean): IdlePolicy {
  const seconds = idleSecondsFor(settings, model);
  const { idle, route } = settings.config.compaction;
  if (!isLocal || Object.keys(settings.origins).some((key) => key.startsWith("compaction.idle.")))
    return { seconds, mode: idle.mode, trigger: "idle" };
  return { seconds, mode: route === "local" ? "backgroundAuto" : idle.mode, trigger: "runEnd" };
}

/** Counts the pause after a run. */
export class IdleTimer {
  #timer: NodeJS.Timeout | undefined;
  #waiting: Trigger | undefined;

  start({ seconds, mode, trigger }: IdlePolicy, compactNow: () => void): void {
    this.stop();
    if (seconds === 0) return;
    this.#timer = setTimeout(() => {
      if (mode === "backgroundAuto") compactNow();
      else this.#waiting = trigger;
    }, seconds * 1000).unref();
  }

  /** Returns the trigger that was waiting for the next turn, if one was. */
  stop(): Trigger | undefined {
    clearTimeout(this.#timer);
    const waiting = this.#waiting;
    this.#waiting = undefined;
    return waiting;
  }
}
