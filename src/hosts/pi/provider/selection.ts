import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { count } from "../../../terminal/text.ts";
import { toPiModel } from "../../models.ts";
import { notify } from "../../notify.ts";
import { MODEL_VARIABLE, PROVIDER } from "../../runtime.ts";
import type { PiSession } from "../session.ts";

const FRESH_PROBE_MS = 500;

export interface Selection {
  /** Selects a model without that counting as the user's pick. */
  select(id: string): Promise<void>;
  /** Brings the selected model in line with what the server now serves. */
  follow(ctx: ExtensionContext): Promise<void>;
}

/** Keeps pi's selected model true to the server and the session. */
export function registerSelection(session: PiSession, modelIsDefault: boolean): Selection {
  const { pi, server, runtime, events } = session;
  let told: string | undefined;

  async function select(id: string): Promise<void> {
    const served = server.model(id);
    const level = pi.getThinkingLevel();
    server.restored = id;
    if (served) await pi.setModel(toPiModel(served, runtime.config.strata));
    server.restored = undefined;
    pi.setThinkingLevel(level);
  }

  /** An entry in pi's models.json outranks ours in the registry, so the selected model is corrected directly. */
  async function follow(ctx: ExtensionContext): Promise<void> {
    const { model } = ctx;
    if (model?.provider !== PROVIDER || !server.description) return;
    // Upstream answers any model name with the one model that it has.
    const served =
      server.model(model.id) ??
      (server.description.can.variants ? undefined : server.model(server.description.activeId));
    if (!served) return;
    process.env[MODEL_VARIABLE] = served.id;
    const window = `${served.id} has a window of ${count(served.window)} tokens`;
    const news = served.windowAssumed
      ? `Strata has not said, so until it loads we assume that ${window}.`
      : `Strata: ${window}.`;
    if (served.windowAssumed ? told !== news : told && told !== news) notify(ctx, news);
    told = news;
    const { id, contextWindow, input, name } = toPiModel(served, runtime.config.strata);
    if (
      model.id !== id ||
      model.contextWindow !== contextWindow ||
      model.input.length !== input.length ||
      model.name !== name
    )
      await select(id);
  }

  // pi applies the launcher's `--model` to every session. A resumed one should keep its own, and a new one the loaded one.
  pi.on("session_start", async ({ reason }, ctx) => {
    if (modelIsDefault && reason !== "reload" && ctx.model?.provider === PROVIDER) {
      const replies = session.branch(ctx).map(({ message }) => message as AssistantMessage | undefined);
      const recorded = replies.findLast((reply) => reply?.provider === PROVIDER)?.model;
      const wanted = server.model(recorded)?.id ?? server.description?.activeId;
      if (wanted && wanted !== ctx.model.id) await select(wanted);
    }
    await follow(ctx);
  });
  pi.on("model_select", (_event, ctx) => follow(ctx));

  // The server may have restarted with another window while the user was away. A launch has only just asked it.
  let checkedAt = Date.now();
  events.on("sent", () => {
    checkedAt = 0;
  });
  pi.on("input", async (_event, ctx) => {
    if (ctx.model?.provider !== PROVIDER || Date.now() - checkedAt < FRESH_PROBE_MS) return;
    await server.tryRefresh();
    await follow(ctx);
  });
  return { select, follow };
}
