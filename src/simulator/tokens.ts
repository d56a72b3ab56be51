/** The cost model's token. Tests give the simulator a real tokenizer instead. */
export const CHARS_PER_TOKEN = 3.6;

export type TokenCounter = (text: string) => number;

export const countByLength: TokenCounter = (text) => Math.ceil(text.length / CHARS_PER_TOKEN);

/** The start of a text, in about `tokens` tokens. */
export function firstTokens(text: string, tokens: number, count: TokenCounter): string {
  const whole = count(text);
  return whole <= tokens ? text : text.slice(0, Math.max(0, Math.floor((text.length * tokens) / whole))).toWellFormed();
}
