import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { notify } from "../notify.ts";
import type { Startup } from "../runtime.ts";
import { registerCacheNotices } from "./cache-notices.ts";
import { registerCatalog } from "./catalog/index.ts";
import { registerCompaction } from "./compaction.ts";
import { registerContextCommand } from "./context-command.ts";
import { ProgressLine } from "./progress.ts";
import { registerProvider } from "./provider/index.ts";
import { PiSession } from "./session.ts";
import { registerSteadiness } from "./steadiness.ts";
import { passToSubagents } from "./subagents.ts";
import { WarmUps } from "./warm-ups.ts";

export function register(pi: ExtensionAPI, startup: Startup, extensionFile: string): void {
  const session = new PiSession(pi, startup);
  pi.on("session_start", (_event, ctx) => {
    for (const notice of startup.notices.splice(0)) notify(ctx, notice, "warning");
  });
  registerProvider(session, startup.modelIsDefault ?? false);
  registerCatalog(session);
  registerCompaction(session);
  registerContextCommand(session);
  registerCacheNotices(session);
  registerSteadiness(session);
  passToSubagents(session, extensionFile);
  new ProgressLine(session).register();
  if (session.runtime.config.strata.warm) new WarmUps(session).register();
}
