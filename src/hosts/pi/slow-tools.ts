import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { matchesGlob } from "../../config/globs.ts";
import { callsOf, type Message } from "../../context/messages.ts";
import { TUNING } from "../../context/tuning.ts";
import { PROVIDER } from "../runtime.ts";
import type { PiSession } from "./session.ts";

/** Calls `onSlow` when a reply's tools have run for a while, and the server has nothing to do. */
export function watchForSlowTools(
  session: PiSession,
  onSlow: (ctx: ExtensionContext, isRunning: () => boolean) => void,
): void {
  const { pi, runtime, server } = session;
  let running = new Set<string | undefined>();
  let timer: NodeJS.Timeout | undefined;
  const stop = (): void => {
    clearTimeout(timer);
    running.clear();
  };
  // A subagent is slow because it is using the server.
  const usesServer = (name = ""): boolean =>
    /agent|delegate/i.test(name) || runtime.config.strata.yieldTools.some((glob) => matchesGlob(name, glob));

  pi.on("tool_execution_start", ({ toolCallId }, ctx) => {
    if (running.has(toolCallId) || ctx.model?.provider !== PROVIDER) return;
    const reply = session.current(ctx).history.items.at(-1)?.message as Message;
    const calls = reply ? callsOf(reply) : [];
    if (calls[0]?.id !== toolCallId || calls.some(({ name }) => usesServer(name))) return;
    stop();
    const batch = new Set(calls.map(({ id }) => id));
    running = batch;
    timer = setTimeout(async () => {
      const isBusy = (await server.tryRefresh())?.isBusy ?? false;
      if (!isBusy && batch.size > 0) onSlow(ctx, () => batch.size > 0);
    }, TUNING.slowToolMs);
  });
  pi.on("tool_execution_end", ({ toolCallId }) => void (running.delete(toolCallId) && running.size === 0 && stop()));
  pi.on("agent_end", stop);
  pi.on("session_shutdown", stop);
}
