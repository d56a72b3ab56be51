import { checkAlive } from "./client.ts";
import type { Connection } from "./errors.ts";

const CHECK_MS = 15_000;
const MISSED_CHECKS = 4;

export interface Watchdog {
  /** The server has just sent something. */
  heard(): void;
  stop(): void;
}

/** A read or a load may be silent for any time while the server lives. Calls `onLost` once it stops answering. */
export function watchServer(
  connection: Connection,
  livenessPath: string,
  onLost: (error: Error) => void,
  checkMs = CHECK_MS,
): Watchdog {
  let missed = 0;
  const heard = (): void => {
    missed = 0;
  };
  const timer = setInterval(() => {
    checkAlive(connection, livenessPath).then(heard, (error: Error) => {
      if (++missed === MISSED_CHECKS) onLost(error);
    });
  }, checkMs);
  return { heard, stop: () => clearInterval(timer) };
}
