import { type Action, commandOf, fileOf, wordsOfTool } from "./digest/actions.ts";

/** Which tool results the model needs whole. */

const GENERATED =
  /(?:[.-]lock(?:\.\w+)?|\bgo\.sum|\.min\.\w+|\.(?:map|log|out|csv|tsv|jsonl|ndjson|svg|snap|b64|pb\.go)|[._](?:generated|gen)\.\w+)$|(?:^|[/\\])(?:dist|coverage|\.next)[/\\]/i;
const PRINTS_FILE =
  /^(?:cat|nl|sed|head|tail|bat|type|Get-Content)\b.*?([\w./\\-]*[\w-]\.[a-z]\w*|\b(?:Makefile|Dockerfile|README|LICENSE))\b/i;
const PRINTS_DIFF = /^(?:git (?:--no-pager |-C \S+ )*(?:diff|show)|gh pr diff|diff)\b/;
/** What a person or a subagent answered, instructions, and what has been sized already. */
const IS_AN_ANSWER =
  /\b(?:recall|skills?|capabilities|ask|questions?|questionnaire|sub ?agents?|agent|task|delegate|todos?)\b/;

/** `asked` is source, a diff or an answer: every line may matter. `output` is what a program printed. */
export function kindOf(action: Action): "asked" | "output" {
  const file = fileOf(action);
  if (file) return GENERATED.test(file.path) ? "output" : "asked";
  const command = commandOf(action);
  if (!command) return !action.tool.includes("__") && IS_AN_ANSWER.test(wordsOfTool(action)) ? "asked" : "output";
  const showsSource = (step: string): boolean => {
    const printed = PRINTS_FILE.exec(step)?.[1];
    return PRINTS_DIFF.test(step) || (printed !== undefined && !GENERATED.test(printed));
  };
  const steps = command.slice(0, 4000).split(/&&|\|\||[;\n]/);
  return steps.some((step) => showsSource(step.trim().split("|")[0] ?? "")) ? "asked" : "output";
}
