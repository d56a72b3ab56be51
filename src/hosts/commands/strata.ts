import { THINKING_LEVELS } from "../../config/schema.ts";
import { effortFor } from "../../config/thinking.ts";
import { Failure } from "../../failure.ts";
import type { Server } from "../../server/description.ts";
import { findModel, labelOf, windowText } from "../../server/models.ts";
import { seconds } from "../../terminal/text.ts";
import { type Notifier, notify } from "../notify.ts";
import type { ServerSession } from "../server-session.ts";
import { type SlashCommand, slashCommand } from "./slash-command.ts";

function modelLines({ models, switches }: Server): string[] {
  const lines = models.map((model) => {
    const traits = [
      model.variant,
      `window ${windowText(model)}`,
      model.images && "images",
      model.loaded ? "loaded" : "not loaded",
    ];
    return `  ${model.id}: ${traits.filter(Boolean).join(", ")}`;
  });
  return switches?.count
    ? [...lines, `Switches: ${switches.count}; the last took ${seconds(switches.lastSeconds)}.`]
    : lines;
}

async function status(server: ServerSession): Promise<string> {
  const { strata: config } = server.runtime.config;
  const found = await server.refresh().catch((error: Error) => error);
  const mapping = THINKING_LEVELS.map((level) => {
    const budget = config.reasoningBudgetTokens[level];
    return `${level}→${effortFor(config, level)}${budget ? ` (at most ${budget} tokens)` : ""}`;
  });
  const fields = Object.entries(server.lastRequest ?? {}).filter(([key]) => /^(strata_|reasoning_|max_)/.test(key));
  return [
    `Strata at ${config.baseUrl}${config.apiKey ? ", with a key" : ""}`,
    ...(found instanceof Error ? [found.message] : modelLines(found)),
    `Thinking: ${mapping.join(", ")}`,
    `Priority: ${server.fields.priority ?? "off"}. Shared prefix: ${server.fields.prefix ? "on" : "off"}. Warm-ups: ${config.warm ? "on" : "off"}.`,
    `Requests this session: ${[...server.sent].map(([kind, total]) => `${total} ${kind}`).join(", ") || "none"}`,
    ...(fields.length > 0
      ? [`Last turn: ${fields.map(([key, value]) => `${key}=${JSON.stringify(value)}`).join(" ")}`]
      : []),
  ].join("\n");
}

/** `onLoaded` lets the host select the model, so that the next turn does not switch the server back. */
export function strataCommand<C extends Notifier>(
  server: ServerSession,
  onLoaded: (id: string, note: string, ctx: C) => Promise<void>,
): SlashCommand<C> {
  const models = async (): Promise<string> =>
    [`Strata at ${server.connection.baseUrl} serves:`, ...modelLines(await server.refresh())].join("\n");
  return slashCommand<C>("strata", "The Strata server: status, models, priority", {
    status: { about: "The server, the thinking map and what this session sent", run: () => status(server) },
    refresh: { about: "Read the server's models again", run: models },
    models: { about: "The variants, and which is loaded", run: models },
    load: {
      about: "Switch to a variant now",
      values: () => server.models.map(labelOf),
      async run(name, ctx) {
        const found = await server.refresh();
        if (!name) throw new Failure(`Name what to load: /strata load ${found.models.map(labelOf).join(" | ")}`);
        const model = findModel(found, name);
        notify(ctx, `Strata: loading ${labelOf(model)}…`);
        await onLoaded(model.id, `Strata: loaded ${labelOf(model)} in ${seconds(await server.load(model.id))}.`, ctx);
        return undefined;
      },
    },
    prefix: {
      about: "Pin the system prompt in Strata's cache",
      values: () => ["on", "off"],
      run(value) {
        if (value && value !== "on" && value !== "off") throw new Failure("Usage: /strata prefix on | off");
        if (value) server.fields.prefix = value === "on";
        return `The shared prefix is ${server.fields.prefix ? "on" : "off"} for this session.`;
      },
    },
    priority: {
      about: "-20 (first) to 19 (last), or off",
      values: () => ["-10", "-5", "0", "5", "10", "off"],
      run(value) {
        if (value) server.setPriority(value);
        return `The priority is ${server.fields.priority ?? "off"} for this session. Only the fork's scheduler acts on it.`;
      },
    },
  });
}
