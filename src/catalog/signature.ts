import { clip } from "../context/messages.ts";
import { oneLine, printable } from "../terminal/text.ts";
import type { ToolInfo } from "./layout.ts";
import { fieldsIn, flattened, optionsOf, resolved, type Schema } from "./schema.ts";

/** JSON Schema as short TypeScript-like text, which takes a third of the tokens. */

/** `notes` are the characters of a description to show: of a required parameter, an optional one, and a nested one. */
const DETAILS = {
  brief: { notes: [0, 0, 0], values: 20, depth: 4, chars: 600 },
  usual: { notes: [60, 0, 0], values: 20, depth: 4, chars: 2000 },
  whole: { notes: [4000, 4000, 4000], values: 500, depth: 12, chars: 24_000 },
};
type Detail = keyof typeof DETAILS;

/** Writes one signature. A schema that is met again inside itself, or after the room is used up, is only named. */
class Writer {
  readonly #detail: Detail;
  readonly #open: Schema[] = [];
  #chars = 0;

  constructor(detail: Detail) {
    this.#detail = detail;
  }

  #field(name: string, field: Schema, isRequired: boolean): string {
    const isNested = this.#open.filter(({ properties, allOf }) => properties ?? allOf).length > 1;
    if (!isRequired && !isNested && this.#detail === "brief") return `${name}?`;
    const { description, default: usual } = flattened(field);
    const chars = DETAILS[this.#detail].notes[isNested ? 2 : isRequired ? 0 : 1];
    const note = description && chars ? ` (${oneLine(String(description), chars)})` : "";
    const preset = usual !== undefined && this.#detail === "whole" ? ` = ${JSON.stringify(usual)}` : "";
    this.#chars += name.length + note.length + 8;
    return `${name}${isRequired ? "" : "?"}: ${this.type(field)}${preset}${note}`;
  }

  #shape(schema: Schema): string {
    const { properties, required, type, items, additionalProperties: rest } = schema;
    const fields = Object.entries(properties ?? {}).map(([name, field]) =>
      this.#field(name, field, required?.includes?.(name) ?? false),
    );
    const options = [...new Set(optionsOf(schema).map((option) => this.type(option)))].join("|");
    if (properties) return `{${fields.join(", ")}}${options && options !== "any" ? ` & (${options})` : ""}`;
    if (options) return options;
    if (items)
      return [type ?? "array"]
        .flat()
        .map((one) => (one === "array" ? `[${this.type(items)}]` : one))
        .join("|");
    if (rest && typeof rest === "object") return `{[key]: ${this.type(rest)}}`;
    return this.#open.length === 1 ? "{}" : [type ?? "any"].flat().join("|");
  }

  type(given: Schema): string {
    const { values: most, depth, chars } = DETAILS[this.#detail];
    const schema = flattened(given);
    const values = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
    if (Array.isArray(values))
      return [
        ...values.slice(0, most).map((value) => JSON.stringify(value)),
        ...(values.length > most ? ["…"] : []),
      ].join("|");
    if (this.#open.includes(given)) return "<the same again>";
    if (this.#open.length > depth || this.#chars > chars) return [schema.type ?? "any"].flat().join("|");
    this.#open.push(given);
    const text = this.#shape(schema);
    this.#open.pop();
    return text;
  }
}

export function signatureOf({ name, parameters }: ToolInfo, detail: Detail): string {
  return oneLine(`${name} ${new Writer(detail).type(resolved(parameters))}`, DETAILS[detail].chars);
}

/** All that a declaration and the system prompt would have said of the tool. */
export function manualOf(tool: ToolInfo): string {
  const guidelines = (tool.guidelines ?? []).map((line) => `Guideline: ${line}`);
  const text = [tool.description, ...guidelines].join("\n").trim();
  return printable(`${signatureOf(tool, "whole")}\n${clip(text, DETAILS.whole.chars)}`);
}

/** A call with each required parameter. A small model copies a placeholder, so its own `given` values are used if short. */
export function exampleCall({ name, parameters }: ToolInfo, given: Record<string, unknown> = {}): string {
  const schema = resolved(parameters);
  const blanks: Record<string, unknown> = { number: 1, integer: 1, boolean: true, array: [], object: {} };
  const blankFor = (field: Schema): unknown => field.enum?.[0] ?? field.const ?? blanks[String(field.type)] ?? "…";
  const args = (schema.required ?? optionsOf(schema)[0]?.required ?? []).map((key) => {
    const field = flattened(fieldsIn(schema)[key]);
    return [
      key,
      key in given && JSON.stringify(given[key]).length < 200 ? given[key] : blankFor(optionsOf(field)[0] ?? field),
    ];
  });
  return JSON.stringify({ toolId: name, args: Object.fromEntries(args) });
}
