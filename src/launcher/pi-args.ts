import { lastOf } from "../config/trust.ts";
import { PI_COMMANDS } from "../hosts/pi/internals.ts";
import { PROVIDER } from "../hosts/runtime.ts";
import type { Server } from "../server/description.ts";
import { findModel, modelNamed } from "../server/models.ts";

export function isPiCommand(args: string[]): boolean {
  const first = args.find((arg, at) => arg !== "--agent-dir" && args[at - 1] !== "--agent-dir") ?? "";
  return [...PI_COMMANDS, "--version", "-v", "--help", "-h"].includes(first);
}

export function choosesModel(args: string[]): boolean {
  return Boolean(
    lastOf(args, "--model") || (lastOf(args, "--provider") && args[args.lastIndexOf("--provider") + 1] !== PROVIDER),
  );
}

/** The user's arguments, changed only where pi would misread them. */
export function spelledForPi(args: string[], server: Server): string[] {
  return args.flatMap((arg, index) => {
    // pi would take the `-5` of `--strata-priority -5` for another option.
    if (arg === "--strata-priority" && /^-\d+$/.test(args[index + 1] ?? "")) return [];
    if (args[index - 1] === "--strata-priority" && /^-\d+$/.test(arg)) return `--strata-priority=${arg}`;
    if (args[index - 1] !== "--model" || lastOf(args, "--provider")) return arg;
    // pi matches a name loosely across all providers, and makes up a model for a name that it does not find.
    const [, name = arg, level = ""] = /^(.*)(:(?:off|minimal|low|medium|high|xhigh|max))$/.exec(arg) ?? [];
    const isOurs = name.startsWith(`${PROVIDER}/`) || modelNamed(server, name);
    return isOurs ? `${PROVIDER}/${findModel(server, name).id}${level}` : arg;
  });
}

/** For showing a command line. */
export function withoutKeys(args: string[]): string[] {
  return args.map((arg, index) =>
    args[index - 1] === "--api-key" ? "[key]" : arg.replace(/^(--api-key=).*/s, "$1[key]"),
  );
}
