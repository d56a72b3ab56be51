import type { Provider } from "@earendil-works/pi-ai";
import { builtinProviders } from "@earendil-works/pi-ai/providers/all";
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../../failure.ts";
import { printable } from "../../../terminal/text.ts";
import { strataCommand } from "../../commands/strata.ts";
import { toPiModel } from "../../models.ts";
import { notify } from "../../notify.ts";
import { PROVIDER } from "../../runtime.ts";
import { PLAIN_COMPLETIONS_PROVIDER } from "../internals.ts";
import type { PiSession } from "../session.ts";
import { strataAuth } from "./login.ts";
import { registerSelection } from "./selection.ts";
import { type Streamer, strataStream } from "./stream.ts";
import { registerSwitching } from "./switching.ts";

function providerOf(session: PiSession, warn: (text: string) => void): Provider {
  const { server, runtime } = session;
  const client = builtinProviders().find(({ id }) => id === PLAIN_COMPLETIONS_PROVIDER) as Provider;
  return {
    id: PROVIDER,
    name: "Strata",
    baseUrl: runtime.config.strata.baseUrl,
    auth: { apiKey: strataAuth(server, warn) },
    getModels: () => server.models.map((model) => toPiModel(model, runtime.config.strata)),
    refreshModels: async ({ allowNetwork }) => void (allowNetwork && (await server.tryRefresh())),
    chatApis: ["openai-completions"],
    stream: strataStream(session, client.stream.bind(client) as Streamer) as Provider["stream"],
    streamSimple: strataStream(session, client.streamSimple.bind(client)),
  };
}

function registerSessionFields({ pi, server, events }: PiSession): void {
  pi.registerFlag("strata-priority", {
    type: "string",
    description: "Turn priority on Strata's fork: -20 (first) to 19 (last)",
  });
  pi.on("session_start", (_event, ctx) => {
    server.fields.id = ctx.sessionManager.getSessionId();
    const flag = pi.getFlag("strata-priority") ?? server.fields.priority;
    try {
      if (flag !== undefined) server.setPriority(String(flag));
    } catch (error) {
      notify(ctx, `--strata-priority is ignored. ${messageOf(error)}`, "error");
    }
  });
  pi.on("session_shutdown", () => server.close());
  events.on("compacted", () => {
    server.fields.drop = true;
  });
  events.on("sent", ({ kind, request }) => server.record(kind, request));
}

/** pi prints a reply's control characters as they come. The screen gets a safe copy, so that the reply replays unchanged. */
function registerSafeOutput({ pi }: PiSession): void {
  pi.registerMarkdownTransformer(printable, { messageTypes: ["assistant", "assistant-thinking"] });
  pi.on("message_end", ({ message }, ctx) => {
    if (ctx.mode !== "print" || message.role !== "assistant" || message.stopReason === "toolUse") return undefined;
    const content = message.content.map((block) =>
      block.type === "text" ? { ...block, text: printable(block.text) } : block,
    );
    return { message: { ...message, content } };
  });
}

export function registerProvider(session: PiSession, modelIsDefault: boolean): void {
  const { pi, server, runtime, events } = session;
  const selection = registerSelection(session, modelIsDefault);
  const note = registerSwitching(session);
  // pi checks a provider's auth in the background, and until then passes its models over for another provider's. One
  // that was registered with a key counts as usable at once.
  if (server.description) pi.registerProvider(PROVIDER, { apiKey: "unused", baseUrl: runtime.config.strata.baseUrl });
  pi.registerProvider(providerOf(session, note));
  server.onChange = () => {
    if (!session.ctx) return;
    pi.registerProvider(providerOf(session, note));
    void selection.follow(session.ctx);
  };
  registerSessionFields(session);
  registerSafeOutput(session);

  const onLoaded = async (id: string, text: string, ctx: ExtensionCommandContext): Promise<void> => {
    note(text);
    if (ctx.model?.provider === PROVIDER && ctx.model.id !== id) await selection.select(id);
    events.emit("ready");
  };
  pi.registerCommand("strata", strataCommand(server, onLoaded));
}
