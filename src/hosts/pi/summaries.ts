import { contentText, type SimpleStreamOptions } from "@earendil-works/pi-ai";
import { type ContextEvent, type ExtensionContext, generateSummaryWithUsage } from "@earendil-works/pi-coding-agent";
import { CONTINUATION_OPENING, type Summarizers } from "../../context/routes.ts";
import { TUNING } from "../../context/tuning.ts";
import { Failure } from "../../failure.ts";
import type { PiSession } from "./session.ts";

function askForSummary(tokens: number, instructions: string | undefined): string {
  return [
    `${CONTINUATION_OPENING} This conversation is about to be replaced by your summary of it, so write one that lets you carry on:`,
    "the goal, the user's rules, decisions and their reasons, what is done, what is left, and the exact paths, names and commands in use.",
    `Include what any earlier summary says. Call no tool, and stay under ${Math.floor(Math.min(tokens, 1500) * 0.6)} words.`,
    ...(instructions ? [`Pay special attention to this: ${instructions}`] : []),
  ].join("\n");
}

/** The two routes on which the session's model writes the summary. */
export function summarizersFor({ pi, prompt }: PiSession, ctx: ExtensionContext): Summarizers {
  const { model, modelRegistry } = ctx;
  if (!model) return {};
  const level = pi.getThinkingLevel();
  return {
    /** Appends its request to the conversation, with the same tools and effort, so the server reads only the request. */
    async model({ tokens, instructions, signal }) {
      const context = prompt.next(ctx);
      // What follows the last reply stays in the context anyway, and may be what overfilled it.
      const end = context.messages.findLastIndex(({ role }) => role === "assistant") + 1;
      const standIn = [{ type: "text" as const, text: "[This result is kept, and follows your summary.]" }];
      const results = context.messages
        .slice(end)
        .flatMap((message) => (message.role === "toolResult" ? { ...message, content: standIn } : []));
      const request = { role: "user" as const, content: askForSummary(tokens, instructions), timestamp: Date.now() };
      const messages = [...context.messages.slice(0, end), ...results, request];
      const options: SimpleStreamOptions = {
        maxTokens: Math.max(tokens, 2000) + TUNING.summaryThinkingTokens,
        sessionId: ctx.sessionManager.getSessionId(),
        metadata: { strataKind: "continuation" },
        ...(signal && { signal }),
        ...(level !== "off" && { reasoning: level }),
      };
      const reply = await modelRegistry.streamSimple(model, { ...context, messages }, options).result();
      if (reply.stopReason !== "stop")
        throw new Failure(reply.errorMessage ?? `the summary ended in ${reply.stopReason}`);
      return { text: contentText(reply.content), usage: reply.usage };
    },

    async pi({ earlier, leaving, instructions, signal }) {
      const messages = leaving.map(({ message }) => message) as ContextEvent["messages"];
      let stopReason: Promise<string> | undefined;
      const written = await generateSummaryWithUsage(
        messages,
        model,
        undefined,
        undefined,
        undefined,
        signal,
        instructions,
        earlier || undefined,
        level,
        (...call) => {
          const stream = modelRegistry.streamSimple(...call);
          stopReason = stream.result().then((reply) => reply.stopReason);
          return stream;
        },
      );
      if ((await stopReason) !== "stop") throw new Failure(`the summary ended in ${await stopReason}`);
      return written;
    },
  };
}
