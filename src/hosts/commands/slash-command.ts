import { messageOf } from "../../failure.ts";
import { type Notifier, notify } from "../notify.ts";

export interface Subcommand<C> {
  about: string;
  /** What may follow, for completion. */
  values?: () => string[];
  run(argument: string, ctx: C): string | undefined | Promise<string | undefined>;
}

export interface SlashCommand<C> {
  description: string;
  getArgumentCompletions(typed: string): { value: string; label: string; description?: string }[] | null;
  handler(line: string, ctx: C): Promise<void>;
}

/** A slash command with completion and usage. Without a subcommand it shows the status and the usage. */
export function slashCommand<C extends Notifier>(
  name: string,
  description: string,
  subcommands: Record<string, Subcommand<C>>,
): SlashCommand<C> {
  const all = new Map(Object.entries(subcommands));
  const usage = `Usage: /${name} ${[...all.keys()].join(" | ")}`;
  return {
    description,
    getArgumentCompletions(typed) {
      const [first = "", second] = typed.trimStart().split(/\s+/);
      const options =
        second === undefined
          ? [...all].map(([label, { about }]) => ({ value: label, label, description: about }))
          : (all.get(first)?.values?.() ?? []).map((label) => ({ value: `${first} ${label}`, label }));
      const matches = options.filter(({ label }) => label.startsWith(second ?? first));
      // With a list open, Enter would only pick from it.
      return matches.length > 0 && !matches.some(({ label }) => label === (second ?? first)) ? matches : null;
    },
    async handler(line, ctx) {
      const [, word = "", argument = ""] = /^\s*(\S*)\s*(.*?)\s*$/s.exec(line) ?? [];
      const subcommand = all.get(word || "status");
      if (!subcommand) return notify(ctx, `There is no /${name} ${word}. ${usage}`, "warning");
      try {
        const answer = await subcommand.run(argument, ctx);
        if (answer) notify(ctx, word ? answer : `${answer}\n${usage}`);
      } catch (error) {
        notify(ctx, messageOf(error), "error");
      }
    },
  };
}
