/** A problem that the user can fix. Its message names the cause and the remedy, and is shown without a stack. */
export class Failure extends Error {
  override name = "Failure";
}

/** A wrong command line. */
export class UsageFailure extends Failure {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}
