import { SEARCH } from "../catalog/layout.ts";
import type { Conversation } from "./conversation.ts";
import { RECALL_TOOL, recall } from "./recall.ts";
import type { Image, PlainTool } from "./tool.ts";
import { TUNING } from "./tuning.ts";

export function recallTool<C extends { model: { contextWindow: number } | undefined }>(
  conversationOf: (ctx: C) => Conversation,
  name = RECALL_TOOL,
  hasCatalog = (): boolean => false,
): PlainTool<{ query?: string; id?: string }, C> {
  return {
    name,
    label: "Recall",
    description: "Search earlier messages and output, even if compacted, or read one by id.",
    parameters: { type: "object", properties: { query: { type: "string" }, id: { type: "string" } } },
    async execute(_id, args, _signal, _onUpdate, ctx) {
      const { chars, charsPerWindowToken } = TUNING.recallPage;
      const pageChars = Math.min(chars, Math.floor((ctx.model?.contextWindow ?? Infinity) * charsPerWindowToken));
      const { items, compactionId } = conversationOf(ctx).history;
      const { text: found, images } = recall(items, args, pageChars, name);
      // A small model tries this tool first for anything that it lacks.
      const isAstray = !compactionId && args.query && !args.id && hasCatalog();
      const hint = `This searches only the conversation. For a tool or skill, call ${SEARCH} ${JSON.stringify({ query: args.query })}.\n`;
      const text = (isAstray ? hint : "") + found;
      return { content: [{ type: "text", text }, ...(images as Image[])], details: undefined };
    },
  };
}
