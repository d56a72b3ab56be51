import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { readSeconds } from "../../server/speed.ts";
import { hasOutput, type PromptProgress } from "../../server/wire.ts";
import { count } from "../../terminal/text.ts";
import type { Exchange, Signals } from "../signals.ts";

const TICK_MS = 500;
const STATUS = "strata-pi";

export interface Reading {
  /** The tokens that we expect Strata's cache not to cover. */
  expected: number;
  /** The server's last report, which comes only once in 8,192 tokens. */
  report?: PromptProgress | undefined;
  /** Since that report, or since the request left. */
  elapsedSeconds: number;
  /** This server's time for a read, as a multiple of the built-in speeds. */
  slowness: number;
}

export function readingText(phase: string, { expected, report, elapsedSeconds, slowness }: Reading): string {
  const total = Math.max(1, report ? report.total - report.cache : expected);
  const reported = report ? report.processed - report.cache : 0;
  const rate =
    report?.time_ms && reported ? reported / (report.time_ms / 1000) : total / (readSeconds(total) * slowness);
  const left = (total - reported) / rate - elapsedSeconds;
  if (!report && left < -5)
    return `Waiting for Strata (${count(elapsedSeconds)} s): it is loading, busy, or reading again`;
  const share = Math.min(99, Math.floor((100 * (reported + rate * elapsedSeconds)) / total));
  return `${phase}: ${share}% of ${count(total)} tokens, about ${count(Math.max(1, left))} s left`;
}

/** Shows what Strata is doing for a request: on pi's spinner for a turn, and in the status line for the rest. */
export function showProgress(
  signals: Signals,
  session: () => ExtensionContext | undefined,
  expectedFor: (exchange: Exchange) => number,
): void {
  let slowness = 1;
  let shown:
    | {
        exchange: Exchange;
        expected: number;
        since: number;
        report?: PromptProgress;
        phase?: string;
        timer: NodeJS.Timeout;
      }
    | undefined;
  let written: string | undefined;

  function write({ kind }: Exchange, text: string | undefined): void {
    const ctx = session();
    if (!ctx || text === written) return;
    written = text;
    if (kind === "main" && ctx.mode === "tui") ctx.ui.setWorkingMessage(text);
    else ctx.ui.setStatus(STATUS, text);
  }
  function draw(): void {
    if (!shown) return;
    const phase = shown.exchange.kind === "warm" ? "Strata is reading ahead" : "Reading the prompt";
    write(
      shown.exchange,
      shown.phase ?? readingText(phase, { ...shown, slowness, elapsedSeconds: (Date.now() - shown.since) / 1000 }),
    );
  }
  function hide(): void {
    clearInterval(shown?.timer);
    if (shown) write(shown.exchange, undefined);
    shown = undefined;
  }

  signals.on("sent", (exchange) => {
    if (exchange.kind === "side" || !session()?.hasUI) return;
    hide();
    shown = { exchange, expected: expectedFor(exchange), since: Date.now(), timer: setInterval(draw, TICK_MS).unref() };
  });
  signals.on("frame", (exchange, frame) => {
    const { timings, prompt_progress: report } = frame;
    if (timings && timings.prompt_n > 1000 && timings.prompt_ms > 0)
      slowness = timings.prompt_ms / 1000 / readSeconds(timings.prompt_n);
    if (shown?.exchange !== exchange) return;
    if (report) Object.assign(shown, { report, since: Date.now() });
    if (hasOutput(frame)) shown.phase = frame.choices?.[0]?.delta?.reasoning_content ? "Thinking" : "Writing";
    if (report || written) draw();
  });
  signals.on("ended", (exchange) => {
    if (shown?.exchange === exchange) hide();
  });
}
