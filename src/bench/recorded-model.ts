import { SEARCH } from "../catalog/layout.ts";
import { CONTINUATION_OPENING } from "../context/routes.ts";
import { readSeconds, type Speeds } from "../server/speed.ts";
import { type ChatRequest, textOf } from "../server/wire.ts";
import type { Reply, Served } from "../simulator/engine.ts";
import { render } from "../simulator/render.ts";
import { CHARS_PER_TOKEN } from "../simulator/tokens.ts";
import { afterPause, afterTool, readCost, type TurnCost, writeCost } from "./clock.ts";
import { editsIn, type Fetch, lookUps, missingFacts, reReads, threadIn } from "./forgetting.ts";
import type { Turn } from "./script.ts";

/** The median length of a model-written summary in recorded sessions. */
const SUMMARY: Reply = {
  text: "A summary would stand here. ".repeat(200).slice(0, Math.floor(1062 * CHARS_PER_TOKEN)),
};
/** With its call, an inserted turn writes about 80 tokens. */
const FETCH_THINKING = "I need to see that again. ".repeat(6);
/** Below this, a cap cuts a recorded reply short as it would a real one. */
const USEFUL_CAP = 1000;
/** A host that is still asking after this many requests for one turn is in a loop. */
const MOST_REQUESTS_A_TURN = 16;

type Extras = Pick<TurnCost, "reReads" | "lookUps" | "searches" | "threadLines" | "threadKept"> & { missing?: number };
const noExtras = (): Extras => ({ reReads: 0, lookUps: 0, searches: 0, threadLines: 0, threadKept: 0 });

export interface ModelOptions {
  speeds: Speeds;
  /** Stock pi sends no warm-ups. Its summaries are filler here, so it is spared the look-ups. */
  isStock: boolean;
  /** Hands the result of an inserted call to the replay's extension. */
  provide(callId: string, result: string): void;
  onWarmUp(): void;
  onTurn(done: number): void;
}

/** Plays a recording's model: it gives the recorded replies, first fetches what the prompt has lost, and keeps the clock. */
export class RecordedModel {
  readonly costs: TurnCost[] = [];
  cursor = 0;
  /** The index of the first turn of the next run. */
  runEnd = 0;
  compactions = 0;
  readonly #turns: Turn[];
  readonly #options: ModelOptions;
  /** Seconds of work that the next recorded reply waits for. */
  #backlog = 0;
  #requests = 0;
  #extras = noExtras();
  #isFetching = false;
  #isThreadDue = false;
  /** While a recorded reply's tools run: when they began, by the real clock, and the work sent ahead since. */
  #tools: { since: number; seconds: number; work: number; startedAfter: number } | undefined;

  constructor(turns: Turn[], options: ModelOptions) {
    this.#turns = turns;
    this.#options = options;
  }

  noteCompaction(): void {
    this.compactions++;
    this.#isThreadDue = true;
  }

  /** Moves on to the next run, and returns its prompt. */
  startRun(): string {
    const turns = this.#turns;
    const { prompt = "", pause } = turns[this.cursor] as Turn;
    this.#endTools();
    this.#backlog = afterPause(this.#backlog, pause);
    this.runEnd = this.cursor + 1;
    while (this.runEnd < turns.length && (!turns[this.runEnd]?.prompt || turns[this.runEnd]?.steeredBy)) this.runEnd++;
    this.#requests = 0;
    this.#extras = noExtras();
    return prompt;
  }

  /** When a run dies, its remaining turns are lost. */
  endRun(): void {
    this.#endTools();
    this.cursor = this.runEnd;
  }

  #endTools(): void {
    if (this.#tools) this.#backlog += afterTool(this.#tools.work, this.#tools.seconds, this.#tools.startedAfter);
    this.#tools = undefined;
  }

  #kindOf({ messages, max_completion_tokens, tools }: ChatRequest): "warm" | "summary" | "main" {
    if (!this.#options.isStock && max_completion_tokens === 1) return "warm";
    return !tools?.length || textOf(messages.at(-1)?.content).startsWith(CONTINUATION_OPENING) ? "summary" : "main";
  }

  /** A hidden tool is searched for, unless the prompt still shows a call to it. */
  #searches(request: ChatRequest): Fetch[] {
    const declared = request.tools?.map((tool) => tool.function.name) ?? [];
    const called = request.messages.flatMap(({ tool_calls = [] }) => tool_calls.map((call) => call.function.name));
    const names = new Set(this.#turns[this.cursor]?.reply.calls?.map(({ name }) => name)).difference(
      new Set([...declared, ...called]),
    );
    return declared.includes(SEARCH) ? [...names].map((query) => ({ name: SEARCH, args: { query } })) : [];
  }

  /** Each kind is inserted once for a turn. */
  #fetches(request: ChatRequest, prompt: string): Fetch[] {
    const extras = this.#extras;
    const kinds = {
      searches: () => this.#searches(request),
      reReads: () => reReads(this.#turns, this.cursor, prompt),
      lookUps: () => (this.#options.isStock ? [] : lookUps(this.#turns, this.cursor, prompt)),
    };
    for (const kind of ["searches", "reReads", "lookUps"] as const) {
      const fetches = extras[kind] > 0 ? [] : kinds[kind]();
      if (fetches.length === 0) continue;
      extras[kind] = kind === "reReads" ? fetches.length : 1;
      return [...new Map(fetches.map((fetch) => [fetch.result ?? fetch, fetch])).values()];
    }
    return [];
  }

  respond(request: ChatRequest, cap: number): Reply {
    const kind = this.#kindOf(request);
    const turn = this.#turns[this.cursor];
    if (++this.#requests > MOST_REQUESTS_A_TURN || (kind === "main" && (!turn || this.cursor >= this.runEnd)))
      return { error: { status: 400, message: "the recording has no such turn" } };
    if (kind !== "main" || !turn) return SUMMARY;

    const prompt = render(request).text;
    this.#extras.missing ??= missingFacts(turn, prompt).length;
    if (this.#isThreadDue) {
      const { lines, kept } = threadIn(this.#turns, this.cursor, prompt);
      this.#extras.threadLines += lines;
      this.#extras.threadKept += kept;
      this.#isThreadDue = false;
    }
    const calls = this.#fetches(request, prompt).map(({ name, args, result }, index) => {
      const id = `${result === undefined ? "search" : "fetch"}_${this.cursor}_${this.#requests}_${index}`;
      if (result !== undefined) this.#options.provide(id, result);
      return { id, name, args };
    });
    this.#isFetching = calls.length > 0;
    return { ...(this.#isFetching ? { thinking: FETCH_THINKING, calls } : turn.reply), uncapped: cap >= USEFUL_CAP };
  }

  onServed(served: Served): void {
    const { speeds, onWarmUp, onTurn } = this.#options;
    const kind = this.#kindOf(served.request);
    const turn = this.#turns[this.cursor];
    const whole = readCost(served, speeds) + writeCost(served, speeds);
    if (kind === "warm") onWarmUp();
    if (kind === "warm" && this.#tools) {
      this.#tools.work += whole;
      this.#tools.startedAfter = (performance.now() - this.#tools.since) / 1000;
      return;
    }
    this.#endTools();
    if (kind !== "main" || this.#isFetching || served.finish === "length" || !turn) {
      this.#backlog += whole;
      return;
    }
    this.costs.push({
      missing: 0,
      ...this.#extras,
      wait: this.#backlog + readCost(served, speeds),
      floor: readSeconds(turn.newTokens, speeds),
      writing: writeCost(served, speeds),
      facts: turn.facts.length,
      edits: editsIn(turn).length,
    });
    this.#backlog = 0;
    this.#requests = 0;
    this.#extras = noExtras();
    if (turn.reply.calls?.length)
      this.#tools = { since: performance.now(), seconds: turn.toolSeconds, work: 0, startedAfter: 0 };
    onTurn(++this.cursor);
  }
}
