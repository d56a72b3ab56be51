import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { readJson } from "../../config/files.ts";
import { pathsIn } from "../../config/paths.ts";
import { writeFile } from "../../config/save.ts";
import type { Steady } from "../../context/steady-prompt.ts";
import { fingerprint } from "./prefix-memory.ts";
import type { PiSession } from "./session.ts";

/** After this long the server has probably moved on, and the real head costs nothing more. */
const KEPT_MS = 30 * 60_000;

/** Carries the head that the server holds from one run of pi to the next, as `-c -p` needs. It is only a cache. */
export function registerSteadiness(session: PiSession): void {
  const { pi, events, runtime } = session;
  const { cache } = session.conversation;
  const folder = join(pathsIn(runtime.agentDir).own, "sent");
  const fileOf = (ctx: ExtensionContext): string =>
    join(folder, `${fingerprint(ctx.sessionManager.getSessionId())}.json`);
  const isStale = (file: string): boolean => Date.now() - statSync(file).mtimeMs > KEPT_MS;

  events.on("compacted", () => cache.release()).on("readAhead", () => cache.release());
  pi.on("model_select", () => cache.release());
  pi.on("session_start", ({ reason }, ctx) => {
    try {
      const { version, steady, compactionId, model } = readJson(fileOf(ctx)) ?? {};
      const isCurrent = model === ctx.model?.id && compactionId === session.current(ctx).history.compactionId;
      if (version === 1 && isCurrent && reason !== "reload" && !isStale(fileOf(ctx)))
        cache.steady = { ...(steady as Steady), isRestored: true };
    } catch {}
  });
  pi.on("session_shutdown", (_event, ctx) => {
    if (!cache.steady?.sent.length || !ctx.sessionManager.getSessionFile()) return;
    const { compactionId } = session.current(ctx).history;
    try {
      writeFile(fileOf(ctx), JSON.stringify({ version: 1, steady: cache.steady, compactionId, model: ctx.model?.id }));
      for (const name of readdirSync(folder)) if (isStale(join(folder, name))) rmSync(join(folder, name));
    } catch {}
  });
}
