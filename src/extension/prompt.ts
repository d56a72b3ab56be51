import {
  type Context,
  getCurrentSystemMessage,
  getCurrentSystemPrompt,
  getCurrentTools,
  type Tool,
} from "@earendil-works/pi-ai";
import {
  type ContextEvent,
  convertToLlm,
  type ExtensionAPI,
  type ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import type { Signals } from "./signals.ts";

/** What stands in front of the conversation. */
export interface Head {
  systemPrompt: string;
  tools: Tool[];
}

/** How a feature changes the prompt. The feature applies the same change to real turns. */
export interface Shaper {
  /** Brings pi's own idea of the prompt up to date. Called between runs. */
  refresh?(ctx: ExtensionContext): void;
  head?(head: Head): Head;
  /** The characters that the head would gain at a compaction now. */
  growth?(ctx: ExtensionContext): number;
  messages?(messages: ContextEvent["messages"], ctx: ExtensionContext): ContextEvent["messages"];
}

const PI_SECTIONS = new Set([
  "preamble",
  "tools",
  "rules",
  "docs",
  "addendum",
  "project_context",
  "skills",
  "model",
  "cwd",
]);
/** Strata's instructions for calling tools. */
const TOOL_BLOCK_CHARS = 900;

/** The one owner of the prompt: it can say, between turns, what the next request will start with. */
export class Prompt {
  readonly #pi: ExtensionAPI;
  readonly #shapers: Shaper[] = [];
  #foreseen = "";
  /** The last real head, which holds other extensions' changes, and what we had foreseen for it. */
  #last: { foreseen: string; actual: Head } | undefined;

  constructor(pi: ExtensionAPI, signals: Signals) {
    this.#pi = pi;
    pi.on("before_agent_start", (_event, ctx) => {
      this.#foreseen = JSON.stringify(this.#foresee(ctx));
    });
    signals.on("sent", ({ kind, context: { messages } }) => {
      if (kind !== "main") return;
      this.#last = {
        foreseen: this.#foreseen,
        actual: { systemPrompt: getCurrentSystemPrompt(messages), tools: getCurrentTools(messages) },
      };
    });
  }

  add(shaper: Shaper): void {
    this.#shapers.push(shaper);
  }

  #current(ctx: ExtensionContext): Head {
    const active = new Set(this.#pi.getActiveTools());
    const tools = this.#pi
      .getAllTools()
      .filter(({ name }) => active.has(name))
      .map(({ name, description, parameters }) => ({ name, description, parameters }));
    return this.#shapers.reduce((head, shaper) => shaper.head?.(head) ?? head, {
      systemPrompt: ctx.getSystemPrompt(),
      tools,
    });
  }

  #foresee(ctx: ExtensionContext): Head {
    for (const shaper of this.#shapers) shaper.refresh?.(ctx);
    return this.#current(ctx);
  }

  /** The size of the system text and the declared tools. */
  fixedChars(ctx: ExtensionContext): number {
    const { systemPrompt, tools } = ctx.isIdle() ? this.#foresee(ctx) : this.#current(ctx);
    return systemPrompt.length + JSON.stringify(tools).length + TOOL_BLOCK_CHARS;
  }

  growthChars(ctx: ExtensionContext): number {
    return this.#shapers.reduce((chars, shaper) => chars + (shaper.growth?.(ctx) ?? 0), 0);
  }

  /** The next request, up to its new messages. */
  next(ctx: ExtensionContext): Context {
    const all = ctx.sessionManager.buildSessionProjection().messages;
    const conversation = this.#shapers.reduce(
      (messages, shaper) => shaper.messages?.(messages, ctx) ?? messages,
      all.filter(({ role }) => role !== "system"),
    );
    const messages = convertToLlm(conversation);
    const head = ctx.isIdle() ? this.#foresee(ctx) : undefined;
    if (this.#last && (!head || this.#last.foreseen === JSON.stringify(head)))
      return { ...this.#last.actual, messages };
    const { systemPrompt, tools } = head ?? this.#current(ctx);
    // Other extensions add their sections as a run starts. The session remembers the last ones.
    const sections = Object.entries(getCurrentSystemMessage(convertToLlm(all))?.sections ?? {});
    const added = sections
      .filter(([name]) => !PI_SECTIONS.has(name) && !systemPrompt.includes(`<${name}>`))
      .map(([, text]) => text);
    return { systemPrompt: [systemPrompt, ...added].join("\n\n"), tools, messages };
  }
}
