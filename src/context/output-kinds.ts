import { type Action, commandOf, fileOf, wordsOfTool } from "./digest/actions.ts";

/** Which tool results the model needs whole. */

const GENERATED =
  /(?:\.lock|[.-]lock\.(?:json|ya?ml)|\bgo\.sum|\.min\.\w+|\.(?:map|log|out|csv|tsv|jsonl|ndjson|svg|snap|b64|pb\.go)|[._](?:generated|gen)\.\w+)$|^(?:\.[/\\])?(?:dist|coverage|\.next|\/(?:tmp|var\/log|proc))[/\\](?!.*\.(?:[cm]?tsx?|py|go|rs|md)$)/i;
const LEAD = /^(?:(?:do|then|else|sudo|\w+=\S*)\s+)+/;
const PRINTS_FILE = /^(?:cat|nl|sed(?! +-\w*i)|head|tail|bat|type|Get-Content) /i;
const PRINTS_DIFF =
  /^(?:git (?:--no-pager |-[Cc] \S+ )*(?:diff|show|blame|stash show|log\b.* (?:-p|--patch))|gh pr diff|diff)\b/;
/** What a person or a subagent answered, instructions, and what has been sized already. */
const IS_AN_ANSWER =
  /\b(?:recall|skills?|capabilities|ask|questions?|questionnaire|sub ?agents?|agent|task|delegate|todos?)\b/;

function showsSource(step: string): boolean {
  const words = step
    .replace(/\d>\S+|["']/g, "")
    .trim()
    .split(/\s+/);
  const operands = words.slice(1).filter((word) => !/^(?:-|[\d,+]+p?$)/.test(word));
  return (
    PRINTS_DIFF.test(step) ||
    (PRINTS_FILE.test(step) && !words.join().includes(">") && operands.some((word) => !GENERATED.test(word)))
  );
}

/** `asked` is source, a diff or an answer: every line may matter. `output` is what a program printed. */
export function kindOf(action: Action): "asked" | "output" {
  const file = fileOf(action);
  if (file) return GENERATED.test(file.path) ? "output" : "asked";
  const command = commandOf(action);
  if (!command) return !action.tool.includes("__") && IS_AN_ANSWER.test(wordsOfTool(action)) ? "asked" : "output";
  const steps = command
    .slice(0, 4000)
    .replace(/<<[\s\S]*/, "")
    .split(/&&|\|\||[;\n]/);
  return steps.some((step) => showsSource(step.trim().replace(LEAD, "").split("|")[0] ?? "")) ? "asked" : "output";
}
