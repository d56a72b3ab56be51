import type { Provider } from "@earendil-works/pi-ai";
import { stream, streamSimple } from "@earendil-works/pi-ai/compat";
import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../failure.ts";
import { shouldPreload } from "../../server/description.ts";
import { printable } from "../../terminal/text.ts";
import { PROVIDER, type Run } from "../run.ts";
import type { Signals } from "../signals.ts";
import { say } from "../voice.ts";
import { strataCommand } from "./command.ts";
import { Link } from "./link.ts";
import { strataAuth } from "./login.ts";
import { toPiModel } from "./models.ts";
import { registerSelection } from "./selection.ts";
import { type Streamer, strataStream } from "./stream.ts";
import { registerSwitching } from "./switching.ts";

export function registerProvider(pi: ExtensionAPI, run: Run, signals: Signals): Link {
  const link = new Link(run);
  const note = registerSwitching(pi, link, signals);
  let session: ExtensionContext | undefined;
  const publish = (): void =>
    pi.registerProvider({
      id: PROVIDER,
      name: "Strata",
      baseUrl: run.config.strata.baseUrl,
      auth: { apiKey: strataAuth(link, note) },
      getModels: () =>
        run.server?.models.filter(({ window }) => window > 0).map((model) => toPiModel(model, run.config.strata)) ?? [],
      refreshModels: async ({ allowNetwork }) => void (allowNetwork && (await link.tryRefresh())),
      chatApis: ["openai-completions"],
      stream: strataStream(link, signals, stream as Streamer) as Provider["stream"],
      streamSimple: strataStream(link, signals, streamSimple),
    });
  // pi checks a provider's auth in the background, and until then passes its models over for another provider's. One
  // that was registered with a key counts as usable at once.
  if (run.server) pi.registerProvider(PROVIDER, { apiKey: "unused", baseUrl: run.config.strata.baseUrl });
  publish();

  const { select, follow } = registerSelection(pi, link);
  link.onChange = () => {
    if (!session) return;
    publish();
    void follow(session);
  };

  pi.registerFlag("strata-priority", {
    type: "string",
    description: "Turn priority on Strata's fork: -20 (first) to 19 (last)",
  });
  let checkedAt = Date.now();
  pi.on("session_start", (_event, ctx) => {
    session = ctx;
    link.session.id = ctx.sessionManager.getSessionId();
    const flag = pi.getFlag("strata-priority") ?? link.session.priority;
    try {
      if (flag !== undefined) link.setPriority(String(flag));
    } catch (error) {
      say(ctx, `--strata-priority is ignored. ${messageOf(error)}`, "error");
    }
  });
  pi.on("session_shutdown", () => {
    session = undefined;
    link.close();
  });
  // The server may have restarted with another window while the user was away.
  pi.on("input", async (_event, ctx) => {
    if (ctx.model?.provider !== PROVIDER || Date.now() - checkedAt < 500) return;
    await link.tryRefresh();
    await follow(ctx);
  });

  // pi prints a reply's control characters as they come. The screen gets a safe copy, so that the reply replays unchanged.
  pi.registerMarkdownTransformer(printable, { messageTypes: ["assistant", "assistant-thinking"] });
  pi.on("message_end", ({ message }, ctx) => {
    if (ctx.mode !== "print" || message.role !== "assistant" || message.stopReason === "toolUse") return undefined;
    return {
      message: {
        ...message,
        content: message.content.map((block) =>
          block.type === "text" ? { ...block, text: printable(block.text) } : block,
        ),
      },
    };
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
  pi.on("session_start", ({ reason }, ctx) => {
    const model = ctx.model?.provider === PROVIDER ? link.model(ctx.model.id) : undefined;
    if (reason !== "startup" || !model || !run.server || !shouldPreload(run.server, model)) return;
    say(ctx, `Strata is loading ${model.id}, which can take a minute or two.`);
    if (ctx.hasUI)
      void link.load(model.id).then(
        () => signals.emit("ready"),
        () => {},
      );
  });
  return link;
}
