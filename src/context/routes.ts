import type { Config, Route } from "../config/schema.ts";
import { Failure } from "../failure.ts";
import type { ChatMessage } from "../server/wire.ts";
import { defuse } from "./digest/layout.ts";
import type { Stored } from "./history.ts";
import { type Item, sum } from "./messages.ts";
import type { TokenMeter } from "./meter.ts";
import { askRelace } from "./relace/client.ts";
import { historyText, pairUp, toChat } from "./relace/format.ts";

/** The routes on which something else writes the summary. */

/** How the `model` route's request starts, by which a replay tells it from a turn. */
export const CONTINUATION_OPENING = "Stop the work for a moment.";

export interface SummaryRequest {
  /** The summary that the context holds now, to be carried forward. */
  earlier: string;
  leaving: Item[];
  tokens: number;
  instructions?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** The routes that need the host's model. */
export type Summarizers = Partial<
  Record<Route, (request: SummaryRequest) => Promise<{ text: string; usage?: unknown }>>
>;

export interface RouteOptions {
  config: Config["compaction"];
  modelId: string;
  summarizers: Summarizers;
  meter: TokenMeter;
  recallTool: string | undefined;
  warn(text: string): void;
}

export type Summary = { summary: string; usage?: unknown } & Pick<Stored, "relace">;

/** What we add to every summary, since its writer may drop a rule. */
export interface Additions {
  userWords: string;
  focus: string[];
}

async function viaRelace(
  request: SummaryRequest,
  options: RouteOptions,
  preface: string,
  stored: ChatMessage[] | undefined,
): Promise<Summary> {
  const { earlier, leaving, tokens, signal } = request;
  const start =
    stored ?? (earlier ? [{ role: "user", content: `Summary of the earlier conversation:\n${earlier}` }] : []);
  const messages = pairUp([...start, ...leaving.map(({ message }) => toChat(message))]);
  const history = pairUp(
    await askRelace(options.config.relace, { messages, target_tokens: tokens, agent_model: options.modelId }, signal),
  );
  if (!history.some(({ content, tool_calls }) => content || tool_calls)) throw new Failure("its result was empty");
  if (JSON.stringify(history).length >= JSON.stringify(messages).length) throw new Failure("its result was no shorter");
  if (request.instructions)
    options.warn(
      "Relace takes no instructions, so yours were put in front of its result with the passages that match them.",
    );
  return { summary: `${preface}\n\n${defuse(historyText(history))}`, relace: { preface, history } };
}

/** Throws when the route gives nothing usable. */
export async function summarize(
  request: SummaryRequest,
  options: RouteOptions,
  { userWords, focus }: Additions,
  stored: Stored | undefined,
): Promise<Summary> {
  const { config, meter } = options;
  if (config.route === "relace") {
    const lead = [
      `The earlier conversation follows, shortened.${options.recallTool ? ` The ${options.recallTool} tool finds anything left out.` : ""}`,
      ...focus,
    ];
    return viaRelace(request, options, defuse(lead.join("\n")) + userWords, stored?.relace?.history);
  }
  const write = options.summarizers[config.route];
  if (!write) throw new Failure("this host does not offer it");
  const { text, usage } = await write(request);
  if (!text.trim()) throw new Failure("its result was empty");
  const before = meter.ofText(request.earlier) + sum(request.leaving.map(({ message }) => meter.ofMessage(message)));
  if (meter.ofText(text) >= before) throw new Failure("its result was no shorter");
  return { summary: defuse(text.trim()) + userWords, usage };
}
