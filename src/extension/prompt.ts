import { type Context, getCurrentSystemMessage, getCurrentSystemPrompt, getCurrentTools } from "@earendil-works/pi-ai";
import {
  type ContextEvent,
  convertToLlm,
  type ExtensionAPI,
  type ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import { corrections, type Head, headMemory, lessonFrom } from "./head-memory.ts";
import type { Run } from "./run.ts";
import type { Signals } from "./signals.ts";

export type Messages = ContextEvent["messages"];

/** How a feature changes the prompt. */
export interface Shaper {
  /** Brings pi's own idea of the prompt up to date. Called between runs. */
  refresh?(ctx: ExtensionContext): void;
  /** Foresees a change that the feature makes to real turns through pi. */
  head?(head: Head): Head;
  /** The characters that the head would gain at a compaction now. */
  growth?(ctx: ExtensionContext): number;
  /** Applied here to real turns too. The list holds pi's system messages. */
  messages?(messages: Messages, ctx: ExtensionContext): Messages;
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
  readonly #agentDir: string;
  readonly #shapers: Shaper[] = [];
  /** From the last real turn. */
  #last: { foreseen: Head; actual: Head } | undefined;
  /** From the first warm-up. */
  #start: { foreseen: Head; memory: ReturnType<typeof headMemory> } | undefined;

  constructor(pi: ExtensionAPI, { agentDir }: Run, signals: Signals) {
    this.#pi = pi;
    this.#agentDir = agentDir;
    let foreseen: Head = { systemPrompt: "", tools: [] };
    pi.on("before_agent_start", (_event, ctx) => {
      foreseen = this.#foresee(ctx, this.#messages(ctx));
    });
    pi.on("context_with_system", ({ messages }, ctx) => ({ messages: this.#shape(messages, ctx) }));
    signals.on("sent", ({ kind, context: { messages } }) => {
      if (kind !== "main") return;
      const actual = { systemPrompt: getCurrentSystemPrompt(messages), tools: getCurrentTools(messages) };
      if (!this.#last) this.#start?.memory.learn(lessonFrom(this.#start.foreseen, actual), this.#start.foreseen);
      this.#last = { foreseen, actual };
    });
  }

  add(shaper: Shaper): void {
    this.#shapers.push(shaper);
  }

  #shape(messages: Messages, ctx: ExtensionContext): Messages {
    return this.#shapers.reduce((shaped, shaper) => shaper.messages?.(shaped, ctx) ?? shaped, messages);
  }

  #messages(ctx: ExtensionContext): Context["messages"] {
    return convertToLlm(this.#shape(ctx.sessionManager.buildSessionProjection().messages, ctx));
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

  /** Other extensions add their sections as a run starts. The session's messages hold the last ones. */
  #foresee(ctx: ExtensionContext, messages: Context["messages"]): Head {
    for (const shaper of this.#shapers) shaper.refresh?.(ctx);
    const { systemPrompt, tools } = this.#current(ctx);
    const added = Object.entries(getCurrentSystemMessage(messages)?.sections ?? {}).filter(
      ([name]) => !PI_SECTIONS.has(name),
    );
    return { systemPrompt: [systemPrompt, ...added.map(([, text]) => text)].join("\n\n"), tools };
  }

  /** The size of the system text and the declared tools. */
  fixedChars(ctx: ExtensionContext): number {
    const { systemPrompt, tools } = ctx.isIdle() ? this.#foresee(ctx, []) : this.#current(ctx);
    return systemPrompt.length + JSON.stringify(tools).length + TOOL_BLOCK_CHARS;
  }

  growthChars(ctx: ExtensionContext): number {
    return this.#shapers.reduce((chars, shaper) => chars + (shaper.growth?.(ctx) ?? 0), 0);
  }

  /** The next request, up to its new messages. */
  next(ctx: ExtensionContext): Context {
    const all = this.#messages(ctx);
    const messages = all.filter(({ role }) => role !== "system");
    if (this.#last && !ctx.isIdle()) return { ...this.#last.actual, messages };
    const foreseen = this.#foresee(ctx, all);
    if (this.#last)
      return { ...foreseen, ...corrections(lessonFrom(this.#last.foreseen, this.#last.actual), foreseen), messages };
    // Tools that connect after the start are already in the memory of the last start.
    if (this.#start?.foreseen.systemPrompt !== foreseen.systemPrompt)
      this.#start = { foreseen, memory: headMemory(this.#agentDir, ctx.cwd) };
    return { ...foreseen, ...corrections(this.#start.memory.known, this.#start.foreseen), messages };
  }
}
