import type { Speeds } from "../server/speed.ts";
import type { ChatRequest, Timings } from "../server/wire.ts";
import { PromptCache } from "./cache.ts";
import { countByLength, type TokenCounter } from "./tokens.ts";

export interface Reply {
  thinking?: string;
  text?: string;
  calls?: { name: string; args: unknown; id?: string }[];
  finish?: "length";
  /** Sent whole whatever the cap: a recorded reply was written for a larger window. */
  uncapped?: boolean;
  /** An HTTP error in place of the stream. */
  error?: { status: number; message: string; retryAfter?: number };
  /** After the role frame: an error frame, or a socket that just closes. */
  breaks?: "error frame" | "closed";
  /** Real time spent silent before the first token. */
  holdMs?: number;
}

/** One chat request that the engine served. */
export interface Served {
  request: ChatRequest;
  prompt: string;
  promptTokens: number;
  cachedTokens: number;
  outputTokens: number;
  /** Of the conversation that had to be parked first. */
  parkedTokens: number;
  finish: string;
}

export interface SimulatorOptions {
  /** `cap` is the output cap after fitting. */
  respond?: (request: ChatRequest, cap: number) => Reply;
  onServed?: (served: Served) => void;
  context?: number;
  apiKey?: string;
  /** The fork validates its own request fields, and can serve variants. */
  fork?: boolean;
  /** By variant key. A null context is one that the server states only once it has loaded. */
  variants?: Record<string, { id: string; context: number | null }>;
  aliases?: string[];
  vision?: boolean;
  imageModel?: boolean;
  parking?: boolean;
  /** `on` still refuses when under 1,024 tokens are left. `off` refuses any cap above the room; `old` does so in an early server's words. */
  fitMaxTokens?: "on" | "off" | "old";
  /** By default a call to an undeclared tool is held back, and the model is asked once more. */
  undeclaredToolCalls?: "retry" | "text" | "call";
  /** Strata's own server by default. An old app states no window. */
  flavor?: "app" | "old app" | "llama.cpp";
  /** More models that the desktop app has loaded. */
  otherModels?: string[];
  /** Qwen's stock template needs a user message, and drops earlier thinking at each new one. */
  template?: "qwen";
  /** The server has a `slot_save_path`. */
  savesSlots?: boolean;
  speeds?: Speeds;
  countTokens?: TokenCounter;
  /** Real time that a load or a switch takes. */
  loadMs?: number;
  /** Real seconds spent for each second of the cost model. */
  timeScale?: number;
}

const DEFAULT_MODEL = "qwen3.8-flash-next-iq2_xs";

/** What a running server holds: the loaded variant, its caches and its one-at-a-time queue. */
export class Engine {
  readonly options: SimulatorOptions;
  state: "loaded" | "unloaded" | "dead" = "loaded";
  active: string | undefined;
  switches = 0;
  inFlight = 0;
  /** Unix seconds. */
  lastRequestAt = Date.now() / 1000;
  lastTimings: Timings | null = null;
  #saved: PromptCache | undefined;
  #queue: Promise<unknown> = Promise.resolve();
  readonly #caches = new Map<string | undefined, PromptCache>();

  constructor(options: SimulatorOptions) {
    this.options = options;
    this.active = Object.keys(options.variants ?? {})[0];
  }

  get model(): string {
    return this.options.variants?.[this.active ?? ""]?.id ?? DEFAULT_MODEL;
  }

  get context(): number {
    return this.options.variants?.[this.active ?? ""]?.context ?? this.options.context ?? 65_536;
  }

  get count(): TokenCounter {
    return this.options.countTokens ?? countByLength;
  }

  get cache(): PromptCache {
    return this.#caches.getOrInsertComputed(
      this.active,
      () =>
        new PromptCache({
          parking: this.options.parking ?? true,
          anyPrefix: this.options.flavor === "llama.cpp",
          count: this.count,
        }),
    );
  }

  variantNamed(name: unknown): string | undefined {
    return Object.entries(this.options.variants ?? {}).find(([key, { id }]) => name === key || name === id)?.[0];
  }

  /** As after a restart or an unload. */
  forget(): void {
    this.#caches.clear();
  }

  /** False when there is nothing to restore. */
  slot(action: string | null): boolean {
    if (action === "save") this.#saved = this.cache;
    else if (this.#saved) this.#caches.set(this.active, this.#saved);
    return Boolean(this.#saved);
  }

  async load(variant = this.active): Promise<void> {
    if (variant === this.active && this.state === "loaded") return;
    if (variant !== this.active) this.switches++;
    this.active = variant;
    this.state = "unloaded";
    await Bun.sleep(this.options.loadMs ?? 0);
    this.state = "loaded";
  }

  inTurn<T>(work: () => Promise<T>): Promise<T> {
    this.inFlight++;
    const done = this.#queue.then(work).finally(() => this.inFlight--);
    this.#queue = done.catch(() => {});
    return done;
  }
}
