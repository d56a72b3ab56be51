/** How fast a server is. A read costs the cheaper of two lines: short reads start sooner, long ones run faster. */
export interface Speeds {
  short: ReadRate;
  long: ReadRate;
  outputPerSecond: number;
}

export interface ReadRate {
  fixedSeconds: number;
  tokensPerSecond: number;
}

/** Fitted to the figures that Strata publishes for an RTX 5070. */
export const RTX_5070: Speeds = {
  short: { fixedSeconds: 0.5, tokensPerSecond: 1100 },
  long: { fixedSeconds: 1.45, tokensPerSecond: 2400 },
  outputPerSecond: 78,
};

export const CHARS_PER_TOKEN = 3.6;

export function tokensIn(chars: number): number {
  return Math.ceil(chars / CHARS_PER_TOKEN);
}

export function readSeconds(freshTokens: number, { short, long }: Speeds = RTX_5070): number {
  return Math.min(...[short, long].map((rate) => rate.fixedSeconds + freshTokens / rate.tokensPerSecond));
}
