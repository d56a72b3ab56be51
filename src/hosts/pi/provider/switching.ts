import { Text } from "@earendil-works/pi-tui";
import { messageOf } from "../../../failure.ts";
import { shouldPreload } from "../../../server/description.ts";
import { StrataError } from "../../../server/errors.ts";
import { labelOf } from "../../../server/models.ts";
import { hasOutput } from "../../../server/wire.ts";
import { printable, seconds } from "../../../terminal/text.ts";
import { notify } from "../../notify.ts";
import { PROVIDER } from "../../runtime.ts";
import type { Exchange, PiSession } from "../session.ts";

const NOTE = "strata-pi.note";

/** Switches variants when one is picked, and notes each switch. Returns the note-taker; notes never reach the model. */
export function registerSwitching(session: PiSession): (text: string) => void {
  const { pi, server, runtime, events } = session;
  pi.registerEntryRenderer<{ text: string }>(
    NOTE,
    ({ data }, _options, theme) => new Text(theme.fg("dim", printable(data?.text ?? "")), 1, 0),
  );
  const note = (text: string): void => void (session.ctx && pi.appendEntry(NOTE, { version: 1, text }));

  /** Such as "from q2 to q3", when the model is not the one that the server runs. */
  const switchTo = (id: string): string | undefined => {
    const from = server.model(server.description?.activeId ?? "");
    const to = server.model(id);
    return from?.variant && to && from !== to ? `from ${labelOf(from)} to ${labelOf(to)}` : undefined;
  };

  let picked: string | undefined;
  let loading = Promise.resolve();
  async function loadPicked(id: string): Promise<void> {
    await server.tryRefresh();
    const change = switchTo(id);
    // Cycling through models picks each in turn; only the last is worth a load.
    if (!change || picked !== id) return;
    note(`Strata: switching ${change}.`);
    try {
      note(`Strata: switched ${change} in ${seconds(await server.load(id))}.`);
      events.emit("ready");
    } catch (error) {
      const isBusy = error instanceof StrataError && error.kind === "busy";
      note(isBusy ? "Strata is busy, so it switches when your next message gets the turn." : messageOf(error));
    }
  }
  pi.on("model_select", ({ model, source }) => {
    picked = model.provider === PROVIDER ? model.id : undefined;
    if (picked && source !== "restore" && server.restored !== picked && runtime.config.strata.switchOnSelect)
      loading = loading.then(() => loadPicked(model.id));
  });

  let waiting: { exchange: Exchange; since: number } | undefined;
  events.on("sent", (exchange) => {
    const change = exchange.kind === "main" && switchTo(exchange.request.model);
    if (!change) return;
    waiting = { exchange, since: Date.now() };
    note(`Strata: waiting for the server to switch ${change}.`);
  });
  events.on("frame", (exchange, frame) => {
    if (waiting?.exchange !== exchange || !(frame.prompt_progress || hasOutput(frame))) return;
    note(`Strata: waited ${seconds((Date.now() - waiting.since) / 1000)} for the switch.`);
    waiting = undefined;
    if (server.description) server.description.activeId = exchange.request.model;
    void server.tryRefresh();
  });

  pi.on("session_start", ({ reason }, ctx) => {
    const model = ctx.model?.provider === PROVIDER ? server.model(ctx.model.id) : undefined;
    if (reason !== "startup" || !model || !server.description || !shouldPreload(server.description, model)) return;
    notify(ctx, `Strata is loading ${model.id}, which can take a minute or two.`);
    // With no UI, the first request follows at once and loads it. A failure here is reported by the first turn, too.
    if (ctx.hasUI)
      void server.load(model.id).then(
        () => events.emit("ready"),
        () => {},
      );
  });
  return note;
}
