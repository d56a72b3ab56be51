import { stripVTControlCharacters, parseArgs as tokenize } from "node:util";
import { type ArgsDef, type CommandDef, type CommandMeta, renderUsage, runCommand } from "citty";
import { UsageFailure } from "../failure.ts";
import { splitLine, WITH_VALUE } from "./line.ts";

/** citty's `runMain` accepts any flag, reads past `--`, prints stacks and exits with 1 for wrong usage. */

async function resolved<T>(value: unknown): Promise<T> {
  return (typeof value === "function" ? value() : value) as T;
}

/** Follows the leading names down the tree. */
async function descend(
  command: CommandDef,
  args: string[],
  path: string[],
): Promise<{ command: CommandDef; args: string[]; path: string[] }> {
  const children = (command.subCommands ?? {}) as Record<string, unknown>;
  const at = args.findIndex((arg, index) => !arg.startsWith("-") && !WITH_VALUE.includes(args[index - 1] ?? ""));
  const name = args[at] ?? "";
  if (Object.hasOwn(children, name))
    return descend(await resolved(children[name]), args.toSpliced(at, 1), [...path, name]);
  if (at === 0 && command.subCommands)
    throw new UsageFailure(
      `There is no command "${[...path, name].join(" ")}". Choose from: ${Object.keys(children).join(", ")}.`,
    );
  const wantsHelp = args.includes("--help") || args.includes("-h");
  return command.default && !wantsHelp
    ? descend(await resolved(children[String(command.default)]), args, path)
    : { command, args, path };
}

function usageProblem(known: ArgsDef, args: string[]): string | undefined {
  const flags = Object.entries(known).filter(([, { type }]) => type !== "positional");
  const options = Object.fromEntries(
    flags.map(([name, { type }]) => [name, { type: type === "boolean" ? "boolean" : "string" } as const]),
  );
  const positional = Object.keys(known).find((name) => !(name in options));
  const { tokens, positionals } = tokenize({ args, options, strict: false, tokens: true });
  for (const token of tokens) {
    if (token.kind !== "option") continue;
    if (!Object.hasOwn(options, token.name)) return `There is no option ${token.rawName}.`;
    if (options[token.name]?.type === "string" && (!token.value || token.value.startsWith("--")))
      return `${token.rawName} needs a value.`;
  }
  if (positional && positionals.length === 0) return `${positional.toUpperCase()} is missing.`;
  return !positional && positionals.length > 0 ? `"${positionals[0]}" is not expected here.` : undefined;
}

/** Runs the command that the line names, and returns its exit code. The arguments for pi reach it as `data`. */
export async function dispatch(root: CommandDef, line: string[]): Promise<number> {
  const { name = "", version } = root.meta as CommandMeta;
  if (line[0] === "--version" || line[0] === "-v") {
    console.log(version);
    return 0;
  }
  const { ours, piArgs } = splitLine(line, Object.keys(root.subCommands ?? {}));
  if (ours[0] !== "launch" && piArgs[0] === "--agent-dir") process.env.PI_CODING_AGENT_DIR = piArgs[1];
  const { command, args, path } = await descend(root, ours, [name]);
  if (args.includes("--help") || args.includes("-h")) {
    const usage = await renderUsage(
      command,
      command === root ? undefined : { meta: { name: path.slice(0, -1).join(" "), version } },
    );
    console.log(process.stdout.isTTY ? usage : stripVTControlCharacters(usage));
    return 0;
  }
  const problem = usageProblem(command.args as ArgsDef, args);
  if (problem) throw new UsageFailure(`${problem} See ${path.join(" ")} --help.`);
  const { subCommands: _, ...leaf } = command;
  return Number((await runCommand(leaf, { rawArgs: args, data: piArgs })).result ?? 0);
}
