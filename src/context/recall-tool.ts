import type { Conversation } from "./conversation.ts";
import { imagesOf } from "./messages.ts";
import { RECALL_TOOL, recall } from "./recall.ts";
import { type Image, type PlainTool, textResult } from "./tool.ts";
import { TUNING } from "./tuning.ts";

const MOST_IMAGES = 4;

export function recallTool<C extends { model: { contextWindow: number } | undefined }>(
  conversationOf: (ctx: C) => Conversation,
): PlainTool<{ query?: string; id?: string }, C> {
  return {
    name: RECALL_TOOL,
    label: "Recall",
    description: "Search earlier messages and output, even if compacted, or read one by id.",
    parameters: { type: "object", properties: { query: { type: "string" }, id: { type: "string" } } },
    async execute(_id, args, _signal, _onUpdate, ctx) {
      const { items } = conversationOf(ctx).history;
      const { chars, charsPerWindowToken } = TUNING.recallPage;
      const result = textResult(
        recall(items, args, Math.min(chars, Math.floor((ctx.model?.contextWindow ?? Infinity) * charsPerWindowToken))),
      );
      const named = items.find(({ id }) => id === args.id?.trim());
      return {
        ...result,
        content: [...result.content, ...((named ? imagesOf(named.message) : []).slice(0, MOST_IMAGES) as Image[])],
      };
    },
  };
}
