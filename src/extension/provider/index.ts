import type { Provider } from "@earendil-works/pi-ai";
import { stream, streamSimple } from "@earendil-works/pi-ai/compat";
import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../failure.ts";
import { count } from "../../terminal/text.ts";
import { PROVIDER, type Run } from "../run.ts";
import type { Signals } from "../signals.ts";
import { say } from "../voice.ts";
import { strataCommand } from "./command.ts";
import { Link } from "./link.ts";
import { strataAuth } from "./login.ts";
import { toPiModel } from "./models.ts";
import { type Streamer, strataStream } from "./stream.ts";
import { registerSwitching } from "./switching.ts";

export function registerProvider(pi: ExtensionAPI, run: Run, signals: Signals): void {
  const link = new Link(run);
  const note = registerSwitching(pi, link, signals);
  let session: ExtensionContext | undefined;
  const publish = (): void =>
    pi.registerProvider({
      id: PROVIDER,
      name: "Strata",
      baseUrl: run.config.strata.baseUrl,
      auth: { apiKey: strataAuth(link, note) },
      getModels: () => run.server?.models.map((model) => toPiModel(model, run.config.strata)) ?? [],
      refreshModels: async ({ allowNetwork }) => void (allowNetwork && (await link.tryRefresh())),
      chatApis: ["openai-completions"],
      stream: strataStream(link, signals, stream as Streamer) as Provider["stream"],
      streamSimple: strataStream(link, signals, streamSimple),
    });
  publish();

  async function select(id: string): Promise<void> {
    const [served, level] = [link.model(id), pi.getThinkingLevel()];
    if (served) await pi.setModel(toPiModel(served, run.config.strata));
    pi.setThinkingLevel(level);
  }

  /** An entry in pi's models.json outranks ours in the registry, so the selected model is corrected directly. */
  let told: string | undefined;
  async function followServer(ctx: ExtensionContext): Promise<void> {
    const { model } = ctx;
    if (model?.provider !== PROVIDER || !run.server) return;
    // Upstream answers any model name with the one model that it has.
    const served = link.model(model.id) ?? (run.server.switches ? undefined : link.model(run.server.activeId));
    if (!served) return;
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
  link.onChange = () => {
    if (!session) return;
    publish();
    void followServer(session);
  };

  pi.registerFlag("strata-priority", {
    type: "string",
    description: "Turn priority on Strata's fork: -20 (first) to 19 (last)",
  });
  let checkedAt = Date.now();
  pi.on("session_start", async (_event, ctx) => {
    session = ctx;
    link.session.id = ctx.sessionManager.getSessionId();
    const flag = pi.getFlag("strata-priority") ?? link.session.priority;
    try {
      if (flag !== undefined) link.setPriority(String(flag));
    } catch (error) {
      say(ctx, `--strata-priority is ignored. ${messageOf(error)}`, "error");
    }
    await followServer(ctx);
  });
  pi.on("session_shutdown", () => {
    session = undefined;
  });
  pi.on("model_select", (_event, ctx) => followServer(ctx));
  // The server may have restarted with another window while the user was away.
  pi.on("input", async (_event, ctx) => {
    if (ctx.model?.provider !== PROVIDER || Date.now() - checkedAt < 500) return;
    await link.tryRefresh();
    await followServer(ctx);
  });

  signals.on("compacted", () => {
    link.session.drop = true;
  });
  signals.on("sent", ({ kind, request }) => {
    link.record(kind, request);
    checkedAt = 0;
  });

  pi.registerCommand(
    "strata",
    strataCommand<ExtensionCommandContext>(link, async (id, text, ctx) => {
      note(text);
      if (ctx.model?.provider === PROVIDER && ctx.model.id !== id) await select(id);
      signals.emit("ready");
    }),
  );
}
