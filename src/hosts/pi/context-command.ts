import type { ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Environment } from "../../context/conversation.ts";
import { PIN_ENTRY } from "../../context/history.ts";
import { sum } from "../../context/messages.ts";
import { estimateTools } from "../../context/meter.ts";
import { nameOf, type Pin, pinnedText, tokensOfPins } from "../../context/pins.ts";
import { estimateTokens } from "../../context/tokens.ts";
import { TUNING } from "../../context/tuning.ts";
import { drawWindow, largestOf, type WindowState } from "../../context/window-view.ts";
import { Failure } from "../../failure.ts";
import { readSeconds } from "../../server/speed.ts";
import { count, seconds } from "../../terminal/text.ts";
import { type Subcommand, slashCommand } from "../commands/slash-command.ts";
import { skillsIn } from "./internals.ts";
import type { PiSession } from "./session.ts";

/** What stays of a dropped result: the pointer to it. */
const DROPPED_CHARS = 1;

function environmentOf(session: PiSession, ctx: ExtensionContext): Environment {
  const environment = session.environment(ctx);
  if (!environment) throw new Failure("No model is selected, so there is no window to show. Pick one with /model.");
  return environment;
}

function messagesOf(session: PiSession, ctx: ExtensionContext): WindowState["messages"] {
  const conversation = session.current(ctx);
  const projection = conversation.projection();
  return projection.items.map((item) => ({ item, tokens: conversation.meter.ofMessage(projection.show(item)) }));
}

function stateOf(session: PiSession, ctx: ExtensionContext): WindowState {
  const environment = environmentOf(session, ctx);
  const conversation = session.current(ctx);
  const { meter, cache, history } = conversation;
  const { size, budget } = conversation.assess(environment);
  const prefix = session.prompt.prefix(ctx);
  const skills = meter.corrected(sum(skillsIn(prefix.systemPrompt).map(({ listing }) => estimateTokens(listing))));
  const tools = meter.corrected(estimateTools(prefix.tools));
  const fixed = history.items.length > 0 ? Math.min(size.fixed, size.tokens) : size.tokens;
  const digest = sum(
    conversation
      .projection()
      .lead()
      .map((message) => meter.ofMessage(message)),
  );
  const held = cache.held?.totalTokens ?? 0;
  const { speeds } = environment;
  return {
    budget,
    parts: {
      "System text": fixed - tools - skills,
      Tools: tools,
      Skills: skills,
      Digest: digest,
      Messages: Math.max(0, size.tokens - fixed - digest),
    },
    messages: messagesOf(session, ctx),
    server: speeds && { ...cache.totals, held, restSeconds: readSeconds(size.tokens - held, speeds) },
    isAutomatic: session.compactsByItself,
    pins: history.pins.map(nameOf),
  };
}

function pin(session: PiSession, typed: string, ctx: ExtensionContext): string {
  const { workspace, window } = environmentOf(session, ctx);
  const { history, meter } = session.current(ctx);
  const name = typed.replace(/^@/, "").replace(/^(["'])(.*)\1$/, "$2");
  const wanted: Pin = history.items.some(({ id }) => id === name) ? { id: name } : { path: name };
  if (!name || pinnedText(wanted, history.items, workspace)?.includes("\0") !== false)
    throw new Failure(`"${name}" is neither a text file of up to 4 MiB nor a message's id. /context lists the ids.`);
  const pins = [...history.pins.filter((other) => nameOf(other) !== name), wanted];
  const tokens = tokensOfPins(pins, history.items, workspace, meter);
  const most = Math.floor(window * TUNING.pinShare);
  if (tokens > most)
    throw new Failure(
      `Pins would take ${count(tokens)} tokens, past the ${count(most)} that this window has for them. Unpin one, or pin less.`,
    );
  session.pi.appendEntry(PIN_ENTRY, { version: 1, pins });
  return `Compactions will keep ${name}. Pins take ${count(tokens)} of ${count(most)} tokens.`;
}

function unpin(session: PiSession, name: string, ctx: ExtensionContext): string {
  const { pins } = session.current(ctx).history;
  const rest = pins.filter((other) => nameOf(other) !== name);
  if (rest.length === pins.length) throw new Failure(`"${name}" is not pinned. /context lists the pins.`);
  session.pi.appendEntry(PIN_ENTRY, { version: 1, pins: rest });
  return `${name} is no longer pinned.`;
}

async function drop(session: PiSession, id: string, ctx: ExtensionCommandContext): Promise<string> {
  const { speeds } = environmentOf(session, ctx);
  const { messages, parts } = stateOf(session, ctx);
  const at = messages.findIndex(({ item }) => item.id === id && /^(toolResult|bashExecution)$/.test(item.message.role));
  const freed = messages[at]?.tokens;
  if (!freed) throw new Failure(`"${id}" is not the id of a tool's result in the context. /context lists the largest.`);
  // Strata goes back to the end of the system text. llama.cpp goes back only to the change.
  const later = session.server.can.anyPrefix ? messages.slice(at) : messages;
  const again = sum(later.map(({ tokens }) => tokens)) - freed + (later === messages ? (parts.Digest ?? 0) : 0);
  const time = speeds ? `, about ${seconds(readSeconds(again, speeds))}` : "";
  const cost = `It frees ${count(freed)} tokens. Up to ${count(again)} are read again${time}.`;
  if (!(await ctx.ui.confirm(`Drop ${id} from the context?`, cost))) return `Nothing was dropped. ${cost}`;
  session.cut({ [id]: DROPPED_CHARS });
  return `Dropped ${id}. The session still has it, and so does recall.`;
}

/** As `/context` if that is free, and always as `/strata-context`. */
export function registerContextCommand(session: PiSession): void {
  const { pi } = session;
  const largest = (): string[] =>
    session.ctx ? largestOf({ messages: messagesOf(session, session.ctx) }).map(({ item }) => item.id) : [];
  const subcommands: Record<string, Subcommand<ExtensionCommandContext>> = {
    status: { about: "What fills the window", run: (_, ctx) => drawWindow(stateOf(session, ctx)) },
    pin: {
      about: "Keep a file or message through compactions",
      values: largest,
      run: (name, ctx) => pin(session, name, ctx),
    },
    unpin: {
      about: "Stop keeping it",
      values: () => session.conversation.history.pins.map(nameOf),
      run: (name, ctx) => unpin(session, name, ctx),
    },
    drop: {
      about: "Take a large result out of the context",
      values: largest,
      run: (id, ctx) => drop(session, id, ctx),
    },
  };
  const register = (name: string): void =>
    pi.registerCommand(name, slashCommand(name, "What fills the window: pin and drop", subcommands));
  register("strata-context");
  pi.on(
    "resources_discover",
    () => void (pi.getCommands().some(({ name }) => /^context(?::|$)/.test(name)) || register("context")),
  );
}
