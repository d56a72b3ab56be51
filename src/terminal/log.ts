import type { ConsolaInstance } from "consola";
import { printable } from "./text.ts";

/** Loaded on first use, because a healthy launch prints nothing. Standard output belongs to pi and to `--json`. */
async function logger(): Promise<ConsolaInstance> {
  const { createConsola, LogLevels } = await import("consola");
  return createConsola({
    stdout: process.stderr,
    level: LogLevels.info,
    fancy: process.stderr.isTTY === true,
    formatOptions: { date: false },
  });
}

export async function log(level: "info" | "warn" | "error" | "success", message: string): Promise<void> {
  (await logger())[level]({ message: printable(message), badge: false });
}

/** One line that rewrites itself on a terminal. Elsewhere it prints a line every few seconds. */
export function progressLine(): { show(text: string): void; clear(): void } {
  const { stderr } = process;
  let printedAt = 0;
  return {
    show(text) {
      if (stderr.isTTY) stderr.write(`\r\x1b[K${printable(text).slice(0, (stderr.columns || 80) - 1)}`);
      else if (Date.now() - printedAt >= 5000) {
        printedAt = Date.now();
        stderr.write(`${printable(text)}\n`);
      }
    },
    clear() {
      if (stderr.isTTY) stderr.write("\r\x1b[K");
    },
  };
}

/** Undefined when the user cancels. */
export async function ask(question: string, placeholder: string): Promise<string | undefined> {
  return (await logger()).prompt(question, { type: "text", placeholder, cancel: "undefined" });
}
