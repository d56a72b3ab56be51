import { messageOf, UsageFailure } from "../failure.ts";
import { log } from "./log.ts";

/** Sets the exit code: the work's own, 1 for a failure, 2 for wrong usage. */
export async function exitWith(work: () => Promise<number>): Promise<void> {
  try {
    process.exitCode = await work();
  } catch (error) {
    await log("error", process.env.STRATA_PI_DEBUG ? String((error as Error).stack) : messageOf(error));
    process.exitCode = error instanceof UsageFailure ? 2 : 1;
  }
}
