import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { readJson } from "../../config/files.ts";
import { pathsIn } from "../../config/paths.ts";
import { writeFile } from "../../config/save.ts";
import { afterMove, type Steady } from "../../context/steady-prompt.ts";
import { fingerprint } from "./prefix-memory.ts";
import type { PiSession } from "./session.ts";

/** After this long the server has probably moved on, and the real head costs nothing more. */
const KEPT_MS = 30 * 60_000;

/** Carries the head that the server holds from one run of pi to the next, as `-c -p` needs. It is only a cache. */
export function registerSteadiness(session: PiSession): void {
  const { pi, events, runtime } = session;
  const { cache } = session.conversation;
  const folder = join(pathsIn(runtime.agentDir).own, "sent");
  const fileOf = (sessionFile = ""): string => join(folder, `${fingerprint(sessionFile)}.json`);
  const isStale = (file: string): boolean => Date.now() - statSync(file).mtimeMs > KEPT_MS;

  events.on("compacted", () => cache.release()).on("readAhead", () => cache.release());
  pi.on("model_select", () => cache.release());
  pi.on("session_tree", () => {
    cache.steady &&= afterMove(cache.steady);
  });
  pi.on("session_start", ({ reason, previousSessionFile }, ctx) => {
    const file = fileOf(reason === "fork" ? previousSessionFile : ctx.sessionManager.getSessionFile());
    try {
      const { version, steady, compactionId, model } = readJson(file) ?? {};
      const isCurrent = model === ctx.model?.id && compactionId === session.current(ctx).history.compactionId;
      if (version === 1 && isCurrent && reason !== "reload" && !isStale(file))
        cache.steady = { ...(reason === "fork" ? afterMove(steady as Steady) : (steady as Steady)), isRestored: true };
    } catch {}
  });
  pi.on("session_shutdown", (_event, ctx) => {
    if (!cache.steady?.sent.length || !ctx.sessionManager.getSessionFile()) return;
    const { compactionId } = session.current(ctx).history;
    try {
      writeFile(
        fileOf(ctx.sessionManager.getSessionFile()),
        JSON.stringify({ version: 1, steady: cache.steady, compactionId, model: ctx.model?.id }),
      );
      for (const name of readdirSync(folder)) if (isStale(join(folder, name))) rmSync(join(folder, name));
    } catch {}
  });
}
