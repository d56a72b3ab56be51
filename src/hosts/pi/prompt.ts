import { type Context, getCurrentSystemMessage, getCurrentSystemPrompt, getCurrentTools } from "@earendil-works/pi-ai";
import { type ContextEvent, convertToLlm, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Message } from "../../context/messages.ts";
import { estimatePrefix } from "../../context/meter.ts";
import type { Compaction } from "../../context/projection.ts";
import { PI_SECTIONS } from "./internals.ts";
import { correctionFrom, corrections, type Prefix, prefixMemory } from "./prefix-memory.ts";
import type { PiSession } from "./session.ts";

export type Messages = ContextEvent["messages"];

/** How the catalog changes the prompt's prefix through pi. */
export interface PrefixShaper {
  readonly isOn: boolean;
  /** Brings pi's own idea of the prompt up to date. Called between runs. */
  refresh(ctx: ExtensionContext): void;
  shape(prefix: Prefix): Prefix;
  /** The tokens that the prefix would gain at a compaction now. */
  growth(ctx: ExtensionContext): number;
}

/** Says, between turns, what pi's next request will start with. */
export class NextPrompt {
  shaper: PrefixShaper | undefined;
  readonly #session: PiSession;
  #foreseen: Prefix = { systemPrompt: "", tools: [] };
  /** From the last real turn. */
  #last: { foreseen: Prefix; actual: Prefix } | undefined;
  /** From the first warm-up. */
  #start: { foreseen: Prefix; memory: ReturnType<typeof prefixMemory> } | undefined;
  /** The estimate of the prefix when it was last asked for. */
  lastPrefixTokens = 0;
  /** It holds for the length of a run, because pi builds its system prompt anew for each caller. */
  #isSizeKnown = false;

  constructor(session: PiSession) {
    this.#session = session;
    const { pi, events } = session;
    const forgetSize = (): void => {
      this.#isSizeKnown = false;
    };
    pi.on("before_agent_start", (_event, ctx) => {
      forgetSize();
      this.#foreseen = this.#foresee(ctx, this.#messages(ctx));
    });
    pi.on("context_with_system", ({ messages }, ctx) => {
      session.limitOutput(ctx);
      return { messages: this.#project(messages, ctx) };
    });
    events.on("compacted", forgetSize).on("retooled", forgetSize);
    events.on("sent", ({ kind, context: { messages } }) => {
      if (kind !== "main") return;
      const actual = { systemPrompt: getCurrentSystemPrompt(messages), tools: getCurrentTools(messages) };
      if (!this.#last) this.#start?.memory.learn(correctionFrom(this.#start.foreseen, actual), this.#start.foreseen);
      this.#last = { foreseen: this.#foreseen, actual };
    });
  }

  #project(messages: Messages, ctx: ExtensionContext): Messages {
    return this.#session
      .current(ctx)
      .projection()
      .applyTo(messages as Message[]) as Messages;
  }

  #messages(ctx: ExtensionContext): Context["messages"] {
    return convertToLlm(this.#project(ctx.sessionManager.buildSessionProjection().messages, ctx));
  }

  #current(ctx: ExtensionContext): Prefix {
    const { pi } = this.#session;
    const active = new Set(pi.getActiveTools());
    const tools = pi
      .getAllTools()
      .filter(({ name }) => active.has(name))
      .map(({ name, description, parameters }) => ({ name, description, parameters }));
    const prefix = { systemPrompt: ctx.getSystemPrompt(), tools };
    return this.shaper?.shape(prefix) ?? prefix;
  }

  /** Other extensions add their sections as a run starts. The session's messages hold the last ones. */
  #foresee(ctx: ExtensionContext, messages: Context["messages"]): Prefix {
    this.shaper?.refresh(ctx);
    const { systemPrompt, tools } = this.#current(ctx);
    const added = Object.entries(getCurrentSystemMessage(messages)?.sections ?? {}).filter(
      ([name]) => !PI_SECTIONS.has(name),
    );
    return { systemPrompt: [systemPrompt, ...added.map(([, text]) => text)].join("\n\n"), tools };
  }

  /** The system text and the declared tools. */
  prefix(ctx: ExtensionContext): Prefix {
    return ctx.isIdle() ? this.#foresee(ctx, []) : this.#current(ctx);
  }

  prefixTokens(ctx: ExtensionContext): number {
    if (!this.#isSizeKnown || ctx.isIdle()) {
      const { systemPrompt, tools } = this.prefix(ctx);
      this.lastPrefixTokens = estimatePrefix(systemPrompt, tools);
      this.#isSizeKnown = true;
    }
    return this.lastPrefixTokens;
  }

  /** The same after a compaction that is not stored yet, inside a run. */
  after(compaction: Compaction, ctx: ExtensionContext): Context {
    const conversation = this.#session.current(ctx);
    const kept = conversation.projection(compaction).asSent();
    return { ...this.#last?.actual, messages: convertToLlm(kept as Messages) };
  }

  /** The next request, up to its new messages. */
  next(ctx: ExtensionContext): Context {
    const all = this.#messages(ctx);
    const messages = all.filter(({ role }) => role !== "system");
    if (this.#last && !ctx.isIdle()) return { ...this.#last.actual, messages };
    const foreseen = this.#foresee(ctx, all);
    if (this.#last)
      return {
        ...foreseen,
        ...corrections(correctionFrom(this.#last.foreseen, this.#last.actual), foreseen),
        messages,
      };
    // Tools that connect after the start are already in the memory of the last start.
    if (this.#start?.foreseen.systemPrompt !== foreseen.systemPrompt)
      this.#start = { foreseen, memory: prefixMemory(this.#session.runtime.agentDir, ctx.cwd) };
    return { ...foreseen, ...corrections(this.#start.memory.known, this.#start.foreseen), messages };
  }
}
