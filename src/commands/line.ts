import { closestMatch } from "leven";
import { UsageFailure } from "../failure.ts";
import { PI_COMMANDS } from "../hosts/pi/internals.ts";
import { PROVIDER } from "../hosts/runtime.ts";

/** Tells our arguments from pi's. */

export const WITH_VALUE = ["--base-url", "--config", "--model"];
const SWITCHES = ["--demo", "--dry-run"];
const HELP = ["--help", "-h"];

export interface Line {
  /** The command's name and its arguments. No name asks for the general help. */
  ours: string[];
  piArgs: string[];
}

function refuseTypo(word: string, known: string[]): void {
  const meant = known.includes(word)
    ? undefined
    : closestMatch(word.toLowerCase(), known, { maxDistance: word.length > 4 ? 2 : 1 });
  if (!meant) return;
  const kind = word.startsWith("-") ? "option" : "command";
  throw new UsageFailure(
    `There is no ${kind} "${word}". Did you mean "${meant}"? To give it to pi, write: strata-pi -- ${word}`,
  );
}

/** pi's own `--model` also takes another provider, and a thinking level. */
function isForPi(model: string, args: string[]): boolean {
  return (
    args.includes("--provider") || model.includes(":") || (model.includes("/") && !model.startsWith(`${PROVIDER}/`))
  );
}

/** A launch takes its own flags from anywhere before `--`, and leaves the rest to pi. */
export function splitLine(line: string[], commands: string[]): Line {
  const end = line.includes("--") ? line.indexOf("--") : line.length;
  const [args, after] = [line.slice(0, end), line.slice(end + 1)];
  const ours: string[] = [];
  const piArgs: string[] = [];
  let isNamed = false;
  for (let at = 0; at < args.length; at++) {
    const arg = args[at] as string;
    const [flag = "", joined] = arg.split(/=(.*)/s);
    const isFirst = piArgs.every((other, index) =>
      [other, piArgs[index - 1]].some((word) => word === "--agent-dir" || word === "--model"),
    );
    if (arg === "--agent-dir") piArgs.push(arg, args[++at] ?? "");
    else if (WITH_VALUE.includes(flag)) {
      const value = joined ?? args[++at];
      (flag === "--model" && isForPi(value ?? "", args) ? piArgs : ours).push(
        flag,
        ...(value === undefined ? [] : [value]),
      );
    } else if (SWITCHES.includes(arg) || (isFirst && arg === "--json" && !isNamed)) ours.push(arg);
    else if (isFirst && (HELP.includes(arg) || arg === "help"))
      return { ours: isNamed ? ["launch", "--help"] : ["--help"], piArgs };
    else if (isFirst && !isNamed && arg === "launch") isNamed = true;
    else if (isFirst && !isNamed && commands.includes(arg))
      return { ours: [arg, ...args.slice(at + 1), ...ours], piArgs: [...piArgs, ...after] };
    else if (isFirst && PI_COMMANDS.includes(arg))
      return { ours: ["launch", ...ours], piArgs: [...piArgs, ...line.slice(at)] };
    else {
      if (flag.startsWith("--")) refuseTypo(flag, ["--base-url", "--config", ...SWITCHES]);
      else if (isFirst && /^[a-z]+$/i.test(arg)) refuseTypo(arg, [...commands, ...PI_COMMANDS]);
      piArgs.push(arg);
    }
  }
  // pi needs the `--` in front of a message that starts with a dash.
  const isMessage = /^-(?!-?[a-z][\w-]*(?:=|$))/i.test(after[0] ?? "") && piArgs.length > 0;
  return { ours: ["launch", ...ours], piArgs: [...piArgs, ...(isMessage ? ["--"] : []), ...after] };
}
