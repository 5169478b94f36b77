const [LEFT, TOP, ROW, BAR, PLOT] = [300, 56, 46, 14, 420];
const COLOURS = ['#1d4ed8', '#d97706'];

/** An SVG of the rows that have a target, with a bar for each type of event. */
export function chartOf(tables) {
  const series = Object.entries(tables);
  const rows = series[0][1].filter(({ target }) => target);
  const most = Math.ceil(
    Math.max(...series.flatMap(([, all]) => all.filter((row) => row.target).map((row) => row.ratio))),
  );
  const x = (ratio) => Math.round(LEFT + (ratio / most) * PLOT);
  const [width, bottom] = [LEFT + PLOT + 60, TOP + rows.length * ROW];
  const text = (left, top, content, more = '') => `<text x="${left}" y="${top}"${more}>${content}</text>`;

  const legend = series.flatMap(([type], index) => [
    `<rect x="${LEFT + index * 220}" y="18" width="12" height="12" fill="${COLOURS[index]}"/>`,
    text(LEFT + index * 220 + 18, 29, type),
  ]);
  const grid = Array.from({ length: most }, (_, index) => index + 1).flatMap((ratio) => [
    `<path d="M${x(ratio)} ${TOP - 8}V${bottom}" stroke="${ratio === 1 ? '#6b7280' : '#e5e7eb'}"/>`,
    text(x(ratio), bottom + 18, ratio === 1 ? '1×, the rival' : `${ratio}×`, ' text-anchor="middle"'),
  ]);
  const bars = rows.flatMap(({ work, beside }, index) => {
    const top = TOP + index * ROW;
    const drawn = series.flatMap(([, all], place) => {
      const { ratio } = all.find((row) => row.work === work && row.beside === beside) ?? {};
      const y = top + place * (BAR + 2);
      if (!ratio) return [];
      return [
        `<rect x="${LEFT}" y="${y}" width="${x(ratio) - LEFT}" height="${BAR}" fill="${COLOURS[place]}"/>`,
        text(x(ratio) + 6, y + 12, `${ratio.toFixed(2)}×`, ' stroke="#fff" stroke-width="4" paint-order="stroke"'),
      ];
    });
    return [text(16, top + 12, work), text(16, top + 28, `beside ${beside}`, ' fill="#6b7280"'), ...drawn];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 32}" width="${width}" font-family="sans-serif" font-size="13" fill="#111827">`,
    '<title>Events in a second, as a multiple of the rival’s</title>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...legend,
    ...grid,
    ...bars,
    '</svg>\n',
  ].join('\n');
}
