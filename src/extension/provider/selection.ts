import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { count } from "../../terminal/text.ts";
import { MODEL_VARIABLE, PROVIDER } from "../run.ts";
import { say } from "../voice.ts";
import type { Link } from "./link.ts";
import { toPiModel } from "./models.ts";

export interface Selection {
  /** Selects a model without that counting as the user's pick. */
  select(id: string): Promise<void>;
  /** Brings the selected model in line with what the server now serves. */
  follow(ctx: ExtensionContext): Promise<void>;
}

/** Keeps pi's selected model true to the server and the session. */
export function registerSelection(pi: ExtensionAPI, link: Link): Selection {
  const { run } = link;
  let told: string | undefined;

  async function select(id: string): Promise<void> {
    const [served, level] = [link.model(id), pi.getThinkingLevel()];
    link.restored = id;
    if (served) await pi.setModel(toPiModel(served, run.config.strata));
    link.restored = undefined;
    pi.setThinkingLevel(level);
  }

  /** An entry in pi's models.json outranks ours in the registry, so the selected model is corrected directly. */
  async function follow(ctx: ExtensionContext): Promise<void> {
    const { model } = ctx;
    if (model?.provider !== PROVIDER || !run.server) return;
    // Upstream answers any model name with the one model that it has.
    const served = link.model(model.id) ?? (run.server.can.variants ? undefined : link.model(run.server.activeId));
    if (!served) return;
    process.env[MODEL_VARIABLE] = served.id;
    const window = `${served.id} has a window of ${count(served.window)} tokens`;
    const news = served.windowAssumed
      ? `Strata has not said, so until it loads we assume that ${window}.`
      : `Strata: ${window}.`;
    if (served.windowAssumed ? told !== news : told && told !== news) say(ctx, news);
    told = news;
    const { id, contextWindow, input, name } = toPiModel(served, run.config.strata);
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
    if (run.modelIsDefault && reason !== "reload" && ctx.model?.provider === PROVIDER) {
      const replies = ctx.sessionManager
        .getBranch()
        .flatMap((entry) => (entry.type === "message" && entry.message.role === "assistant" ? entry.message : []));
      const recorded = replies.findLast(({ provider }) => provider === PROVIDER)?.model;
      const wanted = link.model(recorded ?? "")?.id ?? run.server?.activeId;
      if (wanted && wanted !== ctx.model.id) await select(wanted);
    }
    await follow(ctx);
  });
  pi.on("model_select", (_event, ctx) => follow(ctx));
  return { select, follow };
}
