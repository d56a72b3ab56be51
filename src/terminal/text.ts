const CONTROL = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Spells out the characters that a terminal would obey. Line breaks and tabs stay. */
export function printable(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(CONTROL, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Printable text on one line, cut to `limit` characters. */
export function oneLine(text: string, limit = 400): string {
  const line = printable(
    text
      .slice(0, limit * 4)
      .replace(/\s+/g, " ")
      .trim(),
  );
  return line.length > limit ? `${line.slice(0, limit - 1).toWellFormed()}…` : line;
}

/** 12345 as `12,345`. Spares the start-up cost of `Intl`. */
export function count(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function seconds(value: number): string {
  return `${Math.abs(value) < 10 ? value.toFixed(1) : count(value)} s`;
}
