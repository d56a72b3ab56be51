import type { Timings } from "./wire.ts";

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

export function readSeconds(freshTokens: number, { short, long }: Speeds = RTX_5070): number {
  return Math.min(...[short, long].map((rate) => rate.fixedSeconds + freshTokens / rate.tokensPerSecond));
}

/** Shorter reads are mostly fixed cost, which says little of the rate. */
const TELLING_TOKENS = 256;
/** The weight that earlier readings keep at each new one. */
const MEMORY = 0.8;

/** Fits a server's speeds to the timings that it reports, by scaling the built-in curve. Long reads weigh most. */
export class SpeedGauge {
  #actual = 0;
  #expected = 0;
  #outputPerSecond: number | undefined;

  add({ prompt_n: tokens, prompt_ms: ms, predicted_n: written = 0, predicted_per_second: rate }: Timings): this {
    if (tokens >= TELLING_TOKENS && ms > 0) {
      this.#actual = this.#actual * MEMORY + ms / 1000;
      this.#expected = this.#expected * MEMORY + readSeconds(tokens);
    }
    if (rate && written > 16) this.#outputPerSecond = rate;
    return this;
  }

  /** Undefined until a read was long enough to tell. */
  get measured(): Speeds | undefined {
    if (this.#expected === 0) return undefined;
    const slowness = this.#actual / this.#expected;
    const scaled = ({ fixedSeconds, tokensPerSecond }: ReadRate): ReadRate => ({
      fixedSeconds: fixedSeconds * slowness,
      tokensPerSecond: tokensPerSecond / slowness,
    });
    return {
      short: scaled(RTX_5070.short),
      long: scaled(RTX_5070.long),
      outputPerSecond: this.#outputPerSecond ?? RTX_5070.outputPerSecond / slowness,
    };
  }
}

/** The inverse of `readSeconds`. */
export function tokensReadIn(seconds: number, { short, long }: Speeds): number {
  return Math.max(0, ...[short, long].map((rate) => (seconds - rate.fixedSeconds) * rate.tokensPerSecond));
}
