/**
 * Estimates Qwen's token count from the kinds of character and how they follow each other. A real tokenizer takes 0.4 s
 * to load, and estimators made for OpenAI's miss that Qwen spends a token on every digit. The weights are a least-squares
 * fit on code, prose, logs, tables, base64 and nine languages.
 */
const WEIGHT = {
  digit: 1,
  spaceBeforeDigit: 1,
  word: 0.76,
  wordAfterMark: 0.39,
  wordAfterDigit: 1.1,
  /** These five tell random letters, as in base64, from words. */
  caseChange: 0.71,
  capital: 0.04,
  lowerAfterCapitals: 1.29,
  thirdConsonant: 0.63,
  rareLetter: 0.83,
  pastSeventhLetter: 0.54,
  mark: 1.01,
  nextMark: 0.04,
  repeatedMark: 0.1,
  lineBreak: 1.14,
  indent: 0.93,
};

/** Tokens for a UTF-16 unit below each code. */
const SCRIPTS: [number, number][] = [
  [0x370, 0.6], // accented Latin
  [0x400, 0.9], // Greek
  [0x800, 0.37], // Cyrillic, Hebrew, Arabic
  [0x4e00, 0.58], // symbols, Thai, kana
  [0xa000, 0.62], // Han
  [0x10000, 0.85], // Hangul, emoji
];

const LOWER = 0;
const UPPER = 1;
const DIGIT = 2;
const SPACE = 3;
const BREAK = 4;
const MARK = 5;
const OTHER = 6;

const ascii = (classify: (char: string) => number): Uint8Array =>
  Uint8Array.from({ length: 128 }, (_, code) => classify(String.fromCharCode(code)));
const KINDS = ascii((char) => [/[a-z]/, /[A-Z]/, /\d/, /[ \t]/, /[\r\n]/, /./s].findIndex((kind) => kind.test(char)));
const VOWELS = ascii((char) => Number(/[aeiouy]/i.test(char)));
const RARE = ascii((char) => Number(/[jqxz]/i.test(char)));

export function estimateTokens(text: string): number {
  let tokens = 0;
  let previous = BREAK;
  let beforePrevious = BREAK;
  let letters = 0;
  let consonants = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    const kind = code < 128 ? (KINDS[code] as number) : OTHER;
    if (kind <= UPPER) {
      if (previous > UPPER || kind > previous) {
        if (previous === LOWER) tokens += WEIGHT.caseChange;
        else if (previous === MARK) tokens += WEIGHT.wordAfterMark;
        else tokens += previous === DIGIT ? WEIGHT.wordAfterDigit : WEIGHT.word;
        letters = 0;
        consonants = 0;
      } else if (kind === UPPER) tokens += WEIGHT.capital;
      else if (previous === UPPER && letters > 1) tokens += WEIGHT.lowerAfterCapitals;
      consonants = VOWELS[code] ? 0 : consonants + 1;
      if (++letters > 7) tokens += WEIGHT.pastSeventhLetter;
      if (consonants > 2) tokens += WEIGHT.thirdConsonant;
      if (RARE[code]) tokens += WEIGHT.rareLetter;
    } else if (kind === DIGIT) tokens += WEIGHT.digit + (previous === SPACE ? WEIGHT.spaceBeforeDigit : 0);
    else if (kind === MARK) {
      if (previous !== MARK) tokens += WEIGHT.mark;
      else tokens += code === text.charCodeAt(at - 1) ? WEIGHT.repeatedMark : WEIGHT.nextMark;
    } else if (kind === BREAK) tokens += previous === BREAK || previous === MARK ? 0 : WEIGHT.lineBreak;
    else if (kind === SPACE) tokens += previous === SPACE && beforePrevious !== SPACE ? WEIGHT.indent : 0;
    else tokens += SCRIPTS.find(([below]) => code < below)?.[1] ?? 0;
    beforePrevious = previous;
    previous = kind;
  }
  return Math.ceil(tokens);
}
