import { readSeconds, type Speeds } from "../server/speed.ts";
import type { PromptProgress } from "../server/wire.ts";
import { count } from "../terminal/text.ts";

export interface Reading {
  /** The tokens that we expect the server's cache not to cover. */
  expected: number;
  /** The server's last report. Strata sends one in 8,192 tokens. */
  report?: PromptProgress | undefined;
  /** Since that report, or since the request left. */
  elapsedSeconds: number;
  speeds: Speeds;
}

/** A read this far overdue is not a read. */
const OVERDUE_SECONDS = 5;

export function readingText(phase: string, { expected, report, elapsedSeconds, speeds }: Reading): string {
  const total = Math.max(1, report ? report.total - report.cache : expected);
  const reported = report ? Math.max(0, report.processed - report.cache) : 0;
  const rate = report?.time_ms && reported ? reported / (report.time_ms / 1000) : total / readSeconds(total, speeds);
  const left = (total - reported) / rate - elapsedSeconds;
  if (!report && left < -OVERDUE_SECONDS)
    return `Waiting for Strata (${count(elapsedSeconds)} s): it is loading, busy, or reading again`;
  const share = Math.min(99, Math.floor((100 * (reported + rate * elapsedSeconds)) / total));
  const lead = `${phase}: ${share}% of ${count(total)} tokens`;
  return left < -OVERDUE_SECONDS
    ? `${phase}: ${count(total)} tokens, ${count(elapsedSeconds)} s so far`
    : `${lead}, about ${count(Math.max(1, left))} s left`;
}
