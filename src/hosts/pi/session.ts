import { EventEmitter } from "node:events";
import type { Context } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Conversation, type Environment } from "../../context/conversation.ts";
import { CUT_ENTRY, type Cuts, type Entry } from "../../context/history.ts";
import type { Compaction } from "../../context/projection.ts";
import type { RequestKind } from "../../context/request.ts";
import type { ChatFrame, ChatRequest } from "../../server/wire.ts";
import { PROVIDER, Runtime, type Startup } from "../runtime.ts";
import { ServerSession } from "../server-session.ts";
import { workspaceAt } from "../workspace.ts";
import { NextPrompt } from "./prompt.ts";

export interface Exchange {
  kind: RequestKind;
  /** In Strata's terms, whatever the server. */
  request: ChatRequest;
  context: Context;
  /** Estimated: all of the prompt, and what the server's cache should not cover. */
  promptTokens: number;
  freshTokens: number;
}

type Events = {
  sent: [Exchange];
  frame: [Exchange, ChatFrame];
  ended: [Exchange];
  /** The server has loaded the selected model. */
  ready: [];
  compacted: [];
  /** A compaction that will be stored when the running tools end. It leaves the head as it is, and is not `compacted`. */
  readAhead: [Compaction];
  /** A message that the server has read was cut. */
  cut: [];
  /** pi's tools have changed. */
  retooled: [];
};

/** What the adapter's parts share for one pi session. pi loads the extension anew for each. */
export class PiSession {
  readonly pi: ExtensionAPI;
  readonly runtime: Runtime;
  readonly server: ServerSession;
  readonly conversation = new Conversation();
  readonly events = new EventEmitter<Events>();
  readonly prompt: NextPrompt;
  /** From the session's start to its end. pi throws when a context is used after that. */
  ctx: ExtensionContext | undefined;
  /** The name that our `recall` was registered under. */
  recallName: string | undefined;
  #branch: Entry[] = [];
  #toolNames = "";

  constructor(pi: ExtensionAPI, startup: Startup) {
    this.pi = pi;
    this.runtime = new Runtime(startup);
    this.server = new ServerSession(this.runtime, startup.server);
    pi.on("session_start", (_event, ctx) => {
      this.ctx = ctx;
    });
    pi.on("session_shutdown", () => {
      this.ctx = undefined;
    });
    this.prompt = new NextPrompt(this);
  }

  /** pi's `getBranch` walks the whole history. This walks back only to the last entry that it has seen. */
  branch({ sessionManager }: ExtensionContext): Entry[] {
    const added: Entry[] = [];
    const known = this.#branch.at(-1)?.id;
    let entry = sessionManager.getLeafEntry();
    for (; entry && entry.id !== known; entry = entry.parentId ? sessionManager.getEntry(entry.parentId) : undefined)
      added.push(entry as Entry);
    if (!entry) this.#branch = [];
    for (const next of added.reverse()) this.#branch.push(next);
    return this.#branch;
  }

  get compactsByItself(): boolean {
    return this.runtime.config.compaction.enabled && this.pi.getSettings().compaction?.enabled !== false;
  }

  cut(cuts: Cuts): void {
    this.pi.appendEntry(CUT_ENTRY, { version: 1, cuts });
    this.events.emit("cut");
  }

  /** Sizes the results that have just arrived. */
  limitOutput(ctx: ExtensionContext): void {
    const environment = !ctx.isIdle() && this.environment(ctx);
    const limits = environment ? this.current(ctx).outputLimits(environment) : {};
    if (Object.keys(limits).length > 0 && this.pi.getActiveTools().includes(this.recallName ?? ""))
      this.pi.appendEntry(CUT_ENTRY, { version: 1, limits });
  }

  /** pi has no event for a change of tools, but it asks each active tool about every new list. */
  noteTools(active: readonly { name: string }[]): undefined {
    const names = active.map(({ name }) => name).join();
    if (names !== this.#toolNames) this.events.emit("retooled");
    this.#toolNames = names;
  }

  /** Pointers name the tool only if the model has it. They are part of the prompt, so this is asked only as that is rebuilt. */
  checkRecall(): void {
    this.conversation.recallTool = this.pi.getActiveTools().find((name) => name === this.recallName);
  }

  /** The conversation, caught up with the session. */
  current(ctx: ExtensionContext): Conversation {
    return this.conversation.sync(this.branch(ctx));
  }

  /** Undefined while no model is selected. */
  environment(ctx: ExtensionContext): Environment | undefined {
    const { model } = ctx;
    if (!model?.contextWindow) return undefined;
    const isServed = model.provider === PROVIDER;
    return {
      settings: this.runtime.settings,
      modelId: model.id,
      window: (isServed && this.server.model(model.id)?.window) || model.contextWindow,
      prefixTokens: this.prompt.prefixTokens(ctx),
      workspace: workspaceAt(ctx.cwd),
      speeds: isServed ? this.server.speeds : undefined,
    };
  }
}
