export const inThousands = (value) => Math.round(value).toLocaleString('en');

/** As Markdown, so that it can go into the docs as it is. */
export function printTable(title, head, rows) {
  const widths = head.map((_, column) => Math.max(...[head, ...rows].map((row) => String(row[column]).length)));
  const line = (cells) => `| ${cells.map((cell, column) => String(cell).padEnd(widths[column])).join(' | ')} |`;
  console.log(['', title, '', ...[head, widths.map((width) => '-'.repeat(width)), ...rows].map(line)].join('\n'));
}

/** A ratio, the range of its rounds' middle half, and whether it meets its target, if it has one. */
export function ratioCells({ ratio, low, high, target }) {
  const verdict = target ? `${target}×, ${ratio >= target ? 'met' : 'short'}` : '';
  return [`${ratio.toFixed(2)}×`, `${low.toFixed(2)}–${high.toFixed(2)}`, verdict];
}
