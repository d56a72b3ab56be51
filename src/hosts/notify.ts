import { printable } from "../terminal/text.ts";

/** The part of pi's and OMP's context that speaks to the user. */
export interface Notifier {
  hasUI: boolean;
  ui: { notify(message: string, type?: "info" | "warning" | "error"): void };
}

/** Print and JSON modes have no UI, so there it goes to standard error. */
export function notify({ hasUI, ui }: Notifier, text: string, level: "info" | "warning" | "error" = "info"): void {
  if (hasUI) ui.notify(printable(text), level);
  else process.stderr.write(`${printable(text)}\n`);
}
