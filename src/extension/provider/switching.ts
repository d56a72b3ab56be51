import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { messageOf } from "../../failure.ts";
import { StrataError } from "../../server/errors.ts";
import { labelOf } from "../../server/models.ts";
import { hasOutput } from "../../server/wire.ts";
import { printable, seconds } from "../../terminal/text.ts";
import { PROVIDER } from "../run.ts";
import type { Exchange, Signals } from "../signals.ts";
import type { Link } from "./link.ts";

const NOTE = "strata-pi.note";

/** Switches variants when one is picked, and notes each switch. Returns the note-taker; notes never reach the model. */
export function registerSwitching(pi: ExtensionAPI, link: Link, signals: Signals): (text: string) => void {
  let isOver = false;
  pi.on("session_shutdown", () => {
    isOver = true;
  });
  pi.registerEntryRenderer<{ text: string }>(
    NOTE,
    ({ data }, _options, theme) => new Text(theme.fg("dim", printable(data?.text ?? "")), 1, 0),
  );
  const note = (text: string): void => void (isOver || pi.appendEntry(NOTE, { version: 1, text }));

  /** Such as "from q2 to q3", when the model is not the one that the server runs. */
  const switchTo = (id: string): string | undefined => {
    const [from, to] = [link.model(link.run.server?.activeId ?? ""), link.model(id)];
    return from?.variant && to && from !== to ? `from ${labelOf(from)} to ${labelOf(to)}` : undefined;
  };

  let picked: string | undefined;
  let loading = Promise.resolve();
  async function loadPicked(id: string): Promise<void> {
    await link.tryRefresh();
    const change = switchTo(id);
    // Cycling through models picks each in turn; only the last is worth a load.
    if (!change || picked !== id) return;
    note(`Strata: switching ${change}.`);
    try {
      note(`Strata: switched ${change} in ${seconds(await link.load(id))}.`);
      signals.emit("ready");
    } catch (error) {
      const isBusy = error instanceof StrataError && error.kind === "busy";
      note(isBusy ? "Strata is busy, so it switches when your next message gets the turn." : messageOf(error));
    }
  }
  pi.on("model_select", ({ model, source }) => {
    picked = model.provider === PROVIDER ? model.id : undefined;
    if (picked && source !== "restore" && link.restored !== picked && link.run.config.strata.switchOnSelect)
      loading = loading.then(() => loadPicked(model.id));
  });

  let waiting: { exchange: Exchange; since: number } | undefined;
  signals.on("sent", (exchange) => {
    const change = exchange.kind === "main" && switchTo(exchange.request.model);
    if (!change) return;
    waiting = { exchange, since: Date.now() };
    note(`Strata: waiting for the server to switch ${change}.`);
  });
  signals.on("frame", (exchange, frame) => {
    if (waiting?.exchange !== exchange || !(frame.prompt_progress || hasOutput(frame))) return;
    note(`Strata: waited ${seconds((Date.now() - waiting.since) / 1000)} for the switch.`);
    waiting = undefined;
    if (link.run.server) link.run.server.activeId = exchange.request.model;
    void link.tryRefresh();
  });
  return note;
}
