import {
  type Api,
  type AssistantMessage,
  type AssistantMessageEventStream,
  createAssistantMessageEventStream,
  type Model,
  type SimpleStreamOptions,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import { levelOf } from "../../config/thinking.ts";
import { asWarmUp } from "../../context/server-cache.ts";
import { messageOf } from "../../failure.ts";
import { inDialect } from "../../server/dialect.ts";
import { OverflowError, overflowText, parseOverflow, quote, StrataError } from "../../server/errors.ts";
import { send } from "../../server/send.ts";
import { tokensIn } from "../../server/speed.ts";
import { watchServer } from "../../server/watchdog.ts";
import type { ChatFrame, ChatRequest } from "../../server/wire.ts";
import type { Exchange, RequestKind, Signals } from "../signals.ts";
import { fitCap, isSummaryRequest, maxTokensFor, withStrataFields } from "./fields.ts";
import type { Link } from "./link.ts";
import { WIRE_FORMAT } from "./models.ts";

type Options = SimpleStreamOptions & { reasoningEffort?: string };
export type Streamer = (
  model: Model<Api>,
  context: TranscriptContext,
  options?: Options,
) => AssistantMessageEventStream;

/** The longest delay that a timer takes. `watchServer` decides when to give up. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;
const IMAGE_STAND_IN = "x".repeat(4000);

function kindOf(link: Link, payload: ChatRequest, options: Options): RequestKind {
  const own = options.metadata?.strataKind as RequestKind | undefined;
  if (own) return own;
  if (isSummaryRequest(payload)) return "summary";
  // Only the agent loop brings both the session's id and pi's hook for `before_provider_request`.
  return options.onPayload && options.sessionId === link.session.id ? "main" : "side";
}

function sizeOf({ messages, tools }: ChatRequest): number {
  return JSON.stringify([messages, tools], (key, value) => (key === "image_url" ? IMAGE_STAND_IN : value)).length;
}

const hasAnswer = ({ content }: AssistantMessage): boolean =>
  content.some((block) => block.type === "toolCall" || (block.type === "text" && block.text.trim() !== ""));

async function post(link: Link, exchange: Exchange, signal: AbortSignal): Promise<Response> {
  const { kind, request, promptTokens } = exchange;
  const { template } = link.cache;
  const shaped = kind === "warm" ? asWarmUp(request, promptTokens, template, link.can) : request;
  try {
    return await send(link.connection, inDialect(shaped, link.can), fitCap, signal);
  } catch (error) {
    if (error instanceof OverflowError) await link.tryRefresh();
    const lacksUser = kind === "warm" && shaped.messages.length === 1 && !template.needsUser;
    if (!lacksUser || !(error instanceof StrataError && error.kind === "refused")) throw error;
    Object.assign(template, { needsUser: true, dropsThinking: true });
    return post(link, exchange, signal);
  }
}

/** Wraps pi's own Chat Completions client. pi decides on a retry from an error's words, so these are chosen with care. */
export function strataStream(link: Link, signals: Signals, delegate: Streamer): Streamer {
  return (model, context, options = {}) => {
    const { strata: config } = link.run.config;
    const lost = new AbortController();
    let exchange: Exchange | undefined;
    let chars = 0;
    let fault: string | undefined;
    const fail = (error: unknown): never => {
      fault ??= messageOf(error);
      throw error;
    };
    const watch = watchServer(link.connection, link.can.livenessPath, (error) => {
      fault = messageOf(error);
      lost.abort();
    });

    async function onPayload(raw: unknown): Promise<ChatRequest> {
      const kind = kindOf(link, raw as ChatRequest, options);
      if (kind === "warm" && !((await link.tryRefresh()) && link.model(model.id)?.loaded))
        fail(new Error("The model is not loaded."));
      options.signal?.throwIfAborted();
      const window = link.model(model.id)?.window ?? model.contextWindow;
      const ours = withStrataFields(
        raw as ChatRequest,
        kind,
        levelOf(options.reasoning ?? options.reasoningEffort),
        config,
        link.session,
      );
      chars = sizeOf(ours);
      const promptTokens = Math.ceil(chars / link.charsPerToken);
      const wanted = Math.min(options.maxTokens ?? Infinity, maxTokensFor(config, window));
      // The estimate may be a little low, and a server that does not fit the cap itself refuses the request. It may
      // also be far too high after dense text, so only a prompt that is too long even as plain text is held back.
      const cap =
        fitCap(wanted, Math.ceil(promptTokens * 1.02), window) ??
        fitCap(wanted, Math.min(promptTokens, tokensIn(chars)), window);
      ours.max_completion_tokens = cap ?? fail(new Error(overflowText({ promptTokens, window })));
      const request = ((await options.onPayload?.(ours, model)) ?? ours) as ChatRequest;
      exchange = { kind, request, context, promptTokens };
      signals.emit("sent", exchange);
      // The client would serialise the conversation only for `fetch` below to ignore it.
      return { model: request.model, messages: [], stream: true };
    }

    const inner = delegate({ ...model, ...WIRE_FORMAT, baseUrl: config.baseUrl }, context, {
      ...options,
      apiKey: "unused",
      timeoutMs: NO_TIMEOUT_MS,
      onPayload,
      fetch: ((_url: unknown, init?: RequestInit) => {
        const signal = AbortSignal.any([lost.signal, ...(init?.signal ? [init.signal] : [])]);
        return post(link, exchange as Exchange, signal).catch(fail);
      }) as typeof fetch,
      async onProviderStreamEvent(data, from) {
        watch.heard();
        const frame = (data ?? {}) as ChatFrame;
        const counted = frame.usage?.prompt_tokens;
        if (counted && exchange?.kind === "main") link.charsPerToken = Math.min(6, Math.max(1, chars / counted));
        if (exchange) signals.emit("frame", exchange, frame);
        await options.onProviderStreamEvent?.(data, from);
      },
    });

    const explain = (said = ""): string => {
      const overflow = parseOverflow(fault ?? said);
      if (overflow) link.charsPerToken = Math.min(6, Math.max(1, chars / overflow.promptTokens));
      return overflow
        ? overflowText(overflow)
        : (fault ?? `Strata server error: the reply broke off. ${quote(said, config.apiKey)}`);
    };
    const outer = createAssistantMessageEventStream();
    void (async () => {
      for await (const event of inner) {
        if (event.type !== "done" && event.type !== "error") {
          outer.push(event);
          continue;
        }
        watch.stop();
        if (exchange) signals.emit("ended", exchange);
        const message = event.type === "done" ? event.message : event.error;
        const isSilent = message.stopReason === "stop" && exchange?.kind === "main" && !hasAnswer(message);
        if (isSilent)
          fault =
            "Strata returned an empty response: the model only thought, and gave no answer. Try again, or lower the thinking level.";
        if (!isSilent && message.stopReason !== "error") outer.push(event);
        else
          outer.push({
            type: "error",
            reason: "error",
            error: Object.assign(message, { stopReason: "error", errorMessage: explain(message.errorMessage) }),
          });
      }
      outer.end();
    })();
    return outer;
  };
}
