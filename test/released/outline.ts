/** Lines of text, each with the lines that are indented under it. */
export type Outline = { line: string; under: Outline }[];

export const leaf = (line: string) => ({ line, under: [] });

export function textOf(outline: Outline): string {
  const linesOf = ({ line, under }) => [line, ...under.flatMap(linesOf).map((inner) => `  ${inner}`)];
  return outline.map((entry) => `${linesOf(entry).join('\n')}\n`).join('\n');
}

/** Each line of such a text, after the lines that it is under. */
export function pathsOf(text: string): string[][] {
  let path = [];
  return text
    .split('\n')
    .filter((line) => line.trim() !== '')
    .map((line) => {
      path = [...path.slice(0, line.search(/\S/) / 2), line.trim()];
      return path;
    });
}
