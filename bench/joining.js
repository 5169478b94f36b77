// What it costs that the application's own pool joins the event's transaction.
import { contest, ratioOf } from './contest.js';
import { inThousands, printTable, ratioCells } from './print.js';
import { startSide } from './side.js';
import { QUERIES } from './sides/plain-queries.js';

const TARGET = 0.95;
const POINTS = 5;
/** A round's requests are signed before it starts, and held in memory. */
const ROUND = 2000;

/** `each` is how many of the things that are counted one request has. */
async function compare(bench, { work, beside, ours, theirs, each = 1 }) {
  const found = await contest(bench, { [work]: ours, [beside]: theirs });
  const sides = [found[work], found[beside]];
  printTable(
    work,
    ['Beside', 'Ratio', 'Middle half', 'Target', 'Per second', 'Rival', 'Node, µs', 'Rival’s Node'],
    [
      [
        beside,
        ...ratioCells({ ...ratioOf(...sides), target: TARGET }),
        ...sides.map(({ rate }) => inThousands(rate * each)),
        ...sides.map(({ nodeUs }) => inThousands(nodeUs / each)),
      ],
    ],
  );
}

export function measureJoined(bench) {
  return compare(bench, {
    work: 'A handler that writes through the pool',
    beside: 'the same through tx',
    ours: { kind: 'hookonce', options: { through: 'pool' } },
    theirs: { kind: 'hookonce' },
  });
}

export function measureOutside(bench) {
  return compare(bench, {
    work: 'A query outside any handler',
    beside: 'a process without hookonce',
    ours: { kind: 'plain queries', options: { hasHookonce: true } },
    theirs: { kind: 'plain queries' },
    each: QUERIES,
  });
}

/** Resolves to the heap in use after a collection: at each point, and then once the timers have been cleared. */
async function heapsOf(bench, isInHandler, between) {
  const side = await startSide(bench, { kind: 'timers', options: { isInHandler }, execArgv: ['--expose-gc'] });
  const heap = async () => (await side.memory('collect')).heap;
  const heaps = [];
  try {
    for (let point = 1; point <= POINTS; point++) {
      for (let left = between; left > 0; left -= ROUND) await side.round(Math.min(left, ROUND));
      heaps.push(await heap());
      console.error(`${inThousands(point * between)} events…`);
    }
    await side.memory('clearTimers');
    heaps.push(await heap());
    await side.check();
    return heaps;
  } finally {
    await side.stop();
  }
}

export async function measureTimers(bench) {
  const between = Math.ceil(bench.events / 10 / POINTS);
  const sides = [await heapsOf(bench, true, between), await heapsOf(bench, false, between)];
  const megabytes = (index) => sides.map((heaps) => (heaps[index] / 1e6).toFixed(1));
  // From the first point on, so that compiled code and the pool's connections are left out.
  const growth = (heaps) => (heaps[POINTS - 1] - heaps[0]) / ((POINTS - 1) * between);
  printTable(
    'The heap after a collection, with a timer left behind for each event',
    ['Events', 'Timers made in the handler', 'Timers made outside it'],
    [
      ...Array.from({ length: POINTS }, (_, index) => [
        `${inThousands((index + 1) * between)}, MB`,
        ...megabytes(index),
      ]),
      ['Once the timers are cleared, MB', ...megabytes(POINTS)],
      ['Bytes for each timer', ...sides.map((heaps) => inThousands(growth(heaps)))],
    ],
  );
}
