import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Turn } from "./script.ts";

/** A tool that took this long really sleeps, for at most that long, so that an extension can see that it is slow. */
const SLEEP_SECONDS = { from: 1, most: 2.5 };

/**
 * A pi extension. It blocks every recorded tool call, and puts the recorded result in place of the refusal. Call ids are
 * `call_TURN_N` for a recorded call, `fetch_…` for an inserted one, and `search_…` for the one that really runs.
 */
export default function replay(pi: ExtensionAPI): void {
  const folder = process.env.STRATA_PI_REPLAY ?? "";
  const { turns, sleeps }: { turns: Turn[]; sleeps: boolean } = JSON.parse(
    readFileSync(join(folder, "script.json"), "utf8"),
  );
  const turnOf = (callId = ""): number => (callId.startsWith("call_") ? Number(callId.split("_")[1]) : Number.NaN);

  pi.on("tool_call", ({ toolCallId }) => ({ block: !toolCallId.startsWith("search_") }));
  pi.on("tool_execution_start", async ({ toolCallId }, ctx) => {
    const turn = toolCallId.endsWith("_0") ? turns[turnOf(toolCallId)] : undefined;
    if (!turn) return;
    if (sleeps && turn.toolSeconds >= SLEEP_SECONDS.from)
      await sleep(1000 * Math.min(turn.toolSeconds, SLEEP_SECONDS.most));
    const { prompt = "", steeredBy } = turns[turnOf(toolCallId) + 1] ?? {};
    if (steeredBy === "extension")
      pi.sendMessage({ customType: "replay", content: prompt, display: true }, { deliverAs: "steer" });
    if (steeredBy !== "user") return;
    pi.sendUserMessage(prompt, { deliverAs: "steer" });
    while (!ctx.hasPendingMessages() && !ctx.signal?.aborted) await sleep(2);
  });
  pi.on("message_end", ({ message }) => {
    if (message.role !== "toolResult") return undefined;
    const { toolCallId: id } = message;
    const result = id.startsWith("fetch_")
      ? { text: readFileSync(join(folder, id), "utf8"), isError: false }
      : turns[turnOf(id)]?.results[id];
    return (
      result && { message: { ...message, content: [{ type: "text", text: result.text }], isError: result.isError } }
    );
  });
  pi.on("turn_end", ({ toolResults }, ctx) => {
    const index = turnOf(toolResults[0]?.toolCallId);
    const next = turns[index + 1];
    if (turns[index] && (!next || (next.prompt && !next.steeredBy))) ctx.abort();
  });
  // The driver looks for this before it sends anything: without the block above, pi would run recorded commands.
  pi.registerCommand("replay-guard", { description: "Tool calls are blocked", handler: async () => {} });
}
