import { readingText } from "../../context/progress.ts";
import { type ChatFrame, hasOutput, type PromptProgress } from "../../server/wire.ts";
import type { Exchange, PiSession } from "./session.ts";

const TICK_MS = 500;
const STATUS = "strata-pi";

interface Shown {
  exchange: Exchange;
  since: number;
  report?: PromptProgress;
  phase?: string;
  timer: NodeJS.Timeout;
}

/** Shows what the server is doing for a request: on pi's spinner for a turn, and in the status line for the rest. */
export class ProgressLine {
  readonly #session: PiSession;
  #shown: Shown | undefined;
  #written: string | undefined;

  constructor(session: PiSession) {
    this.#session = session;
  }

  register(): void {
    const { events } = this.#session;
    events.on("sent", (exchange) => this.#start(exchange));
    events.on("frame", (exchange, frame) => this.#update(exchange, frame));
    events.on("ended", (exchange) => this.#shown?.exchange === exchange && this.#hide());
  }

  #start(exchange: Exchange): void {
    if (exchange.kind === "side" || !this.#session.ctx?.hasUI) return;
    this.#hide();
    this.#shown = { exchange, since: Date.now(), timer: setInterval(() => this.#draw(), TICK_MS).unref() };
  }

  #update(exchange: Exchange, frame: ChatFrame): void {
    const shown = this.#shown;
    if (shown?.exchange !== exchange) return;
    const report = frame.prompt_progress;
    if (report) Object.assign(shown, { report, since: Date.now() });
    if (hasOutput(frame)) shown.phase = frame.choices?.[0]?.delta?.reasoning_content ? "Thinking" : "Writing";
    if (report || this.#written) this.#draw();
  }

  #draw(): void {
    if (!this.#shown) return;
    const { exchange, since, report, phase } = this.#shown;
    const reading = {
      expected: exchange.freshTokens,
      report,
      speeds: this.#session.server.speeds,
      elapsedSeconds: (Date.now() - since) / 1000,
    };
    this.#write(
      exchange,
      phase ?? readingText(exchange.kind === "warm" ? "Strata is reading ahead" : "Reading the prompt", reading),
    );
  }

  #hide(): void {
    clearInterval(this.#shown?.timer);
    if (this.#shown) this.#write(this.#shown.exchange, undefined);
    this.#shown = undefined;
  }

  #write({ kind }: Exchange, text: string | undefined): void {
    const { ctx } = this.#session;
    if (!ctx || text === this.#written) return;
    this.#written = text;
    if (kind === "main" && ctx.mode === "tui") ctx.ui.setWorkingMessage(text);
    else ctx.ui.setStatus(STATUS, text);
  }
}
