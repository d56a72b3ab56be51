import { THINKING_LEVELS } from "../../config/schema.ts";
import { effortFor } from "../../config/thinking.ts";
import { Failure } from "../../failure.ts";
import type { Server } from "../../server/description.ts";
import { findModel, labelOf, windowText } from "../../server/models.ts";
import { seconds } from "../../terminal/text.ts";
import { type SlashCommand, say, slashCommand, type Voice } from "../voice.ts";
import type { Link } from "./link.ts";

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

async function status(link: Link): Promise<string> {
  const { strata: config } = link.run.config;
  const server = await link.refresh().catch((error: Error) => error);
  const mapping = THINKING_LEVELS.map((level) => {
    const budget = config.reasoningBudgetTokens[level];
    return `${level}→${effortFor(config, level)}${budget ? ` (at most ${budget} tokens)` : ""}`;
  });
  const fields = Object.entries(link.lastRequest ?? {}).filter(([key]) => /^(strata_|reasoning_|max_)/.test(key));
  return [
    `Strata at ${config.baseUrl}${config.apiKey ? ", with a key" : ""}`,
    ...(server instanceof Error ? [server.message] : modelLines(server)),
    `Thinking: ${mapping.join(", ")}`,
    `Priority: ${link.session.priority ?? "off"}. Shared prefix: ${link.session.prefix ? "on" : "off"}. Warm-ups: ${config.warm ? "on" : "off"}.`,
    `Requests this session: ${[...link.sent].map(([kind, total]) => `${total} ${kind}`).join(", ") || "none"}`,
    ...(fields.length > 0
      ? [`Last turn: ${fields.map(([key, value]) => `${key}=${JSON.stringify(value)}`).join(" ")}`]
      : []),
  ].join("\n");
}

/** `onLoaded` lets the host select the model, so that the next turn does not switch the server back. */
export function strataCommand<C extends Voice>(
  link: Link,
  onLoaded: (id: string, note: string, ctx: C) => Promise<void>,
): SlashCommand<C> {
  const models = async (): Promise<string> =>
    [`Strata at ${link.connection.baseUrl} serves:`, ...modelLines(await link.refresh())].join("\n");
  return slashCommand<C>("strata", "The Strata server: status, models, priority", {
    status: { about: "The server, the thinking map and what this session sent", run: () => status(link) },
    refresh: { about: "Read the server's models again", run: models },
    models: { about: "The variants, and which is loaded", run: models },
    load: {
      about: "Switch to a variant now",
      values: () => link.run.server?.models.map(labelOf) ?? [],
      async run(name, ctx) {
        const server = await link.refresh();
        if (!name) throw new Failure(`Name what to load: /strata load ${server.models.map(labelOf).join(" | ")}`);
        const model = findModel(server, name);
        say(ctx, `Strata: loading ${labelOf(model)}…`);
        await onLoaded(model.id, `Strata: loaded ${labelOf(model)} in ${seconds(await link.load(model.id))}.`, ctx);
        return undefined;
      },
    },
    prefix: {
      about: "Pin the system prompt in Strata's cache",
      values: () => ["on", "off"],
      run(value) {
        if (value && value !== "on" && value !== "off") throw new Failure("Usage: /strata prefix on | off");
        if (value) link.session.prefix = value === "on";
        return `The shared prefix is ${link.session.prefix ? "on" : "off"} for this session.`;
      },
    },
    priority: {
      about: "-20 (first) to 19 (last), or off",
      values: () => ["-10", "-5", "0", "5", "10", "off"],
      run(value) {
        if (value) link.setPriority(value);
        return `The priority is ${link.session.priority ?? "off"} for this session. Only the fork's scheduler acts on it.`;
      },
    },
  });
}
