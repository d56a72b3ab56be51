import {
  type Api,
  type AssistantMessage,
  type AssistantMessageEvent,
  type AssistantMessageEventStream,
  createAssistantMessageEventStream,
  type Model,
  type SimpleStreamOptions,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import { levelOf } from "../../../config/thinking.ts";
import {
  capFor,
  extendsConversation,
  fitCap,
  maxTokensFor,
  type RequestKind,
  withStrataFields,
} from "../../../context/request.ts";
import { asWarmUp } from "../../../context/server-cache.ts";
import { messageOf } from "../../../failure.ts";
import { inDialect } from "../../../server/dialect.ts";
import { OverflowError, overflowText, parseOverflow, quote, StrataError } from "../../../server/errors.ts";
import { send } from "../../../server/send.ts";
import { type Watchdog, watchServer } from "../../../server/watchdog.ts";
import type { ChatFrame, ChatRequest } from "../../../server/wire.ts";
import { WIRE_FORMAT } from "../../models.ts";
import { isSummaryRequest, RETRIED } from "../internals.ts";
import type { Exchange, PiSession } from "../session.ts";

type Options = SimpleStreamOptions & { reasoningEffort?: string };
export type Streamer = (
  model: Model<Api>,
  context: TranscriptContext,
  options?: Options,
) => AssistantMessageEventStream;

/** The longest delay that a timer takes. The watchdog decides when to give up. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

const hasAnswer = ({ content }: AssistantMessage): boolean =>
  content.some((block) => block.type === "toolCall" || (block.type === "text" && block.text.trim() !== ""));

/** One request. pi's own Chat Completions client builds it and reads the reply; we complete it and send it. */
class ChatCall {
  readonly #session: PiSession;
  readonly #model: Model<Api>;
  readonly #context: TranscriptContext;
  readonly #options: Options;
  readonly #lost = new AbortController();
  readonly #watchdog: Watchdog;
  #exchange: Exchange | undefined;
  /** Our own words for a failure. pi's client would replace them with its own. */
  #fault: string | undefined;

  constructor(session: PiSession, model: Model<Api>, context: TranscriptContext, options: Options) {
    this.#session = session;
    this.#model = model;
    this.#context = context;
    this.#options = options;
    this.#watchdog = watchServer(session.server.connection, session.server.can.livenessPath, ({ message }) => {
      this.#fault = message;
      this.#lost.abort();
    });
  }

  run(client: Streamer): AssistantMessageEventStream {
    const noteFault = (error: unknown): never => {
      this.#fault ??= messageOf(error);
      throw error;
    };
    const inner = client(
      { ...this.#model, ...WIRE_FORMAT, baseUrl: this.#session.server.connection.baseUrl },
      this.#context,
      {
        ...this.#options,
        apiKey: "unused",
        timeoutMs: NO_TIMEOUT_MS,
        onPayload: (payload) => this.#prepare(payload as ChatRequest).catch(noteFault),
        fetch: ((_url: unknown, init?: RequestInit) => this.#post(init?.signal).catch(noteFault)) as typeof fetch,
        onProviderStreamEvent: (data, model) => {
          this.#watchdog.heard();
          if (this.#exchange) this.#session.events.emit("frame", this.#exchange, (data ?? {}) as ChatFrame);
          return this.#options.onProviderStreamEvent?.(data, model);
        },
      },
    );
    const outer = createAssistantMessageEventStream();
    void (async () => {
      for await (const event of inner)
        outer.push(event.type === "done" || event.type === "error" ? this.#finish(event) : event);
      outer.end();
    })();
    return outer;
  }

  #kindOf(payload: ChatRequest): RequestKind {
    const { metadata, onPayload, sessionId } = this.#options;
    if (metadata?.strataKind) return metadata.strataKind as RequestKind;
    if (isSummaryRequest(payload)) return "summary";
    // Only the agent loop brings both the session's id and pi's hook for `before_provider_request`.
    if (onPayload && sessionId === this.#session.server.fields.id) return "main";
    // A request with tools invites a call, and so another request that continues it.
    return payload.tools?.length || (onPayload && sessionId) ? "child" : "side";
  }

  async #prepare(payload: ChatRequest): Promise<ChatRequest> {
    const { server, runtime, conversation, events } = this.#session;
    const options = this.#options;
    const kind = this.#kindOf(payload);
    if (kind === "warm" && !((await server.tryRefresh()) && server.model(this.#model.id)?.loaded))
      throw new Error("The model is not loaded.");
    options.signal?.throwIfAborted();

    const { strata: config } = runtime.config;
    const window = server.model(this.#model.id)?.window ?? this.#model.contextWindow;
    const wanted = Math.min(options.maxTokens ?? Infinity, maxTokensFor(config, window));
    const level = levelOf(options.reasoning ?? options.reasoningEffort);
    const fields = { ...server.fields };
    if (kind === "child") Object.assign(fields, { id: options.sessionId, drop: false });
    if (options.metadata?.isMidRun) {
      Object.assign(fields, { prefix: false, drop: false });
      // pi makes up results for the calls that are still running.
      payload.messages.length = payload.messages.findLastIndex(({ role }) => role !== "tool") + 1;
    }
    const ours = withStrataFields({ ...payload, max_completion_tokens: wanted }, kind, level, config, fields);
    const asked = ((await options.onPayload?.(ours, this.#model)) ?? ours) as ChatRequest;
    const request = extendsConversation(kind) ? conversation.steadied(asked, kind, window, server.speeds) : asked;
    const held = conversation.cache.covering(request, server.can);
    const promptTokens = conversation.meter.ofRequest(request, held);
    request.max_completion_tokens &&= capFor(request.max_completion_tokens, promptTokens, window);

    const freshTokens = Math.max(1, promptTokens - (held?.totalTokens ?? 0));
    this.#exchange = { kind, request, context: this.#context, promptTokens, freshTokens };
    events.emit("sent", this.#exchange);
    // The client would serialise the conversation only for `#post` to ignore it.
    return { model: request.model, messages: [], stream: true };
  }

  async #post(signal: AbortSignal | null | undefined): Promise<Response> {
    const { server, conversation } = this.#session;
    const { kind, request, promptTokens } = this.#exchange as Exchange;
    const { template } = conversation.cache;
    const shaped = kind === "warm" ? asWarmUp(request, promptTokens, template, server.can) : request;
    try {
      const stop = AbortSignal.any([this.#lost.signal, ...(signal ? [signal] : [])]);
      return await send(server.connection, inDialect(shaped, server.can), fitCap, stop);
    } catch (error) {
      if (error instanceof OverflowError) await server.tryRefresh();
      const lacksUser = kind === "warm" && shaped.messages.length === 1 && !template.needsUser;
      if (!lacksUser || !(error instanceof StrataError && error.kind === "refused")) throw error;
      // Qwen's stock templates refuse this, and they are also the ones that drop thinking.
      Object.assign(template, { needsUser: true, dropsThinking: true });
      return this.#post(signal);
    }
  }

  /** pi decides on a retry, or a compaction, from an error's words. */
  #finish(event: Extract<AssistantMessageEvent, { type: "done" | "error" }>): AssistantMessageEvent {
    this.#watchdog.stop();
    if (this.#exchange) this.#session.events.emit("ended", this.#exchange);
    const message = event.type === "done" ? event.message : event.error;
    if (message.stopReason === "stop" && this.#exchange?.kind === "main" && !hasAnswer(message))
      this.#fault = `${RETRIED.emptyReply}: the model only thought, and gave no answer. Try again, or lower the thinking level.`;
    else if (message.stopReason !== "error") return event;
    const said = message.errorMessage ?? "";
    const overflow = parseOverflow(this.#fault ?? said);
    const broken = `${RETRIED.brokenReply} ${quote(said, this.#session.server.connection.apiKey)}`;
    const errorMessage = overflow ? overflowText(overflow) : (this.#fault ?? broken);
    return { type: "error", reason: "error", error: Object.assign(message, { stopReason: "error", errorMessage }) };
  }
}

export function strataStream(session: PiSession, client: Streamer): Streamer {
  return (model, context, options = {}) => new ChatCall(session, model, context, options).run(client);
}
