import { callsOf, type Message, valuesOf } from "../messages.ts";

/** Paths, identifiers and commands: the strings that a later call must spell exactly. */

const RUN = /[\w./-]{5,}/g;
const FILE_ENDING =
  /\w\.(?:[cm]?[jt]sx?|json[cl]?|mdx?|pyi?|ipynb|go|mod|rs|java|kts?|scala|swift|rb|php|[ch](?:pp)?|cc|cs|csproj|sh|ps1|nix|lua|zig|dart|exs?|hs|sql|proto|tf|toml|ya?ml|ini|cfg|conf|xml|html|s?css|vue|svelte|csv|txt|lock|gradle)$/;
const WORD = /\b[A-Za-z_]\w{5,63}\b/g;
const COMPOUND = /[a-z\d][A-Z]|[A-Za-z\d]_[A-Za-z\d]/;
/** Hashes and tokens look like identifiers, but are rarely typed again and may be secrets. */
const RANDOM = /(?:\d+[A-Za-z]+){3}|(?:[a-z]{1,2}[A-Z]{1,3}){5}/;
const HASH = /(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{8}/;
/** Everyone knows how to call these. */
const EVERYDAY =
  /^(?:cd|ls|cat|echo|printf|grep|rg|find|sed|awk|head|tail|wc|sort|uniq|rm|mv|cp|mkdir|touch|sleep|which|test|for|do|done|if|then|else|fi|while|export|set|xargs|tee|const|let|import|from|return)$/;

export function isPath(name: string): boolean {
  return FILE_ENDING.test(name);
}

/** A path counts by its last two parts, so that absolute and relative spellings agree. */
export function namesIn(text: string, names = new Set<string>()): Set<string> {
  for (const found of new Set(
    text
      .replace(/\\[nrt](?![\w\\-]*[.\\]\w)/g, " ")
      .replace(/(?<=\w)\\+(?=\w)/g, "/")
      .match(RUN),
  )) {
    if (found.length > 300 || HASH.test(found)) continue;
    const run = found.replace(/\.$/, "");
    if (run.includes(".") && isPath(run))
      names.add(
        run
          .split("/")
          .filter((part) => /[^.]/.test(part))
          .slice(-2)
          .join("/"),
      );
    else if (COMPOUND.test(run))
      for (const word of run.match(WORD) ?? []) if (COMPOUND.test(word) && !RANDOM.test(word)) names.add(word);
  }
  return names;
}

/** A shell line's programs with their subcommands, such as `npm run check`. */
function commandsIn(script: string): string[] {
  const steps = script
    .replace(/<<-?\s*['"]?\w[\s\S]*/, "")
    .replace(/"[^"]*"|'[^']*'/g, '""')
    .split(/&&|[;|\n]/);
  return steps.flatMap((step) => {
    const match = /^(?:\w+=\S*\s+)*(([a-z][\w-]*)(?: +(?:-m|[a-z][\w:-]*)(?!\S)){1,2})/.exec(step.trim());
    return match?.[1] && !EVERYDAY.test(match[2] ?? "") ? [match[1]] : [];
  });
}

/** The names in a message's tool calls. */
export function namesCalledBy(message: Message): Set<string> {
  const names = new Set<string>();
  for (const { arguments: args } of callsOf(message)) {
    namesIn(valuesOf(args), names);
    if (typeof args?.command === "string") for (const command of commandsIn(args.command)) names.add(command);
  }
  return names;
}

/** Whether `name` stands in `text` as a whole word. */
export function mentions(text: string, name: string): boolean {
  for (let at = text.indexOf(name); at >= 0; at = text.indexOf(name, at + 1)) {
    if (!/\w/.test((text[at - 1] ?? "") + (text[at + name.length] ?? ""))) return true;
  }
  return false;
}
