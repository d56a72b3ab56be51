export interface Image {
  type: "image";
  data: string;
  mimeType: string;
}

export interface TextResult {
  content: ({ type: "text"; text: string } | Image)[];
  details: unknown;
}

/** A tool in the shape that pi and OMP both take. Its parameters are plain JSON Schema. */
export interface PlainTool<Args, Context = unknown> {
  name: string;
  label: string;
  description: string;
  parameters: { type: "object"; properties: Record<string, object>; required?: string[] };
  prepareArguments?(args: unknown): Args;
  execute(
    id: string,
    args: Args,
    signal: AbortSignal | undefined,
    onUpdate: unknown,
    ctx: Context,
  ): Promise<TextResult>;
}

export function textResult(text: string, details?: unknown): TextResult {
  return { content: [{ type: "text", text }], details };
}
