export function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

export function whole(number: number): string {
  return Number.isNaN(number) ? "" : Math.round(number).toLocaleString("en-US");
}

export function row(cells: (string | number)[]): string {
  return `| ${cells.map((cell) => (typeof cell === "number" ? whole(cell) : cell)).join(" | ")} |`;
}

export function tableHead(title: string, columns: string[]): string {
  return `\n## ${title}\n\n${row(columns)}\n${row(columns.map(() => "---"))}`;
}
