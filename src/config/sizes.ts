/** A window as people type it: 65536, 65,536 or 64K. NaN for anything else. */
export function parseTokens(typed: string): number {
  const [, digits, thousands] = /^(\d+) ?(k)?$/i.exec(typed.trim().replace(/[,_]/g, "")) ?? [];
  return Number(digits) * (thousands ? 1024 : 1);
}
