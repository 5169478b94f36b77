// Sides take turns in many short rounds, so that whatever slows the machine for a while slows them all.
import { startSide } from './side.js';

/** Node takes some thousands of events to compile a side. These rounds also find how many events fill one. */
const WARM_UP_ROUNDS = 4;
const WARM_UP_LONGER = 4;
const FEWEST_EVENTS = 128;

export function quantile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * share), values.length - 1)];
}

/** Runs each of `specs`, checks its ledger, and resolves to its summary. With `longer`, rounds are that much longer. */
export async function contest(bench, specs, longer = 1) {
  const rounds = Math.ceil(bench.rounds / Math.sqrt(longer));
  const entries = [];
  try {
    for (const [name, spec] of Object.entries(specs)) {
      entries.push({ name, side: await startSide(bench, spec), rate: 0, rounds: [] });
    }
    console.error(`Running ${Object.keys(specs).join(', ')}…`);
    for (let round = -Math.min(WARM_UP_ROUNDS, bench.rounds); round < rounds; round++) {
      const ms = bench.roundMs * (round < 0 ? WARM_UP_LONGER : longer);
      for (const entry of round % 2 ? entries.toReversed() : entries) {
        const measured = await entry.side.round(Math.max(FEWEST_EVENTS, Math.round((entry.rate * ms) / 1000)));
        if (round < 0) entry.rate = measured.rate;
        else entry.rounds.push(measured);
      }
    }
    for (const { side } of entries) await side.check();
    return Object.fromEntries(entries.map((entry) => [entry.name, summary(entry.rounds)]));
  } finally {
    for (const { side } of entries) await side.stop();
  }
}

function summary(rounds) {
  const all = (name) => rounds.flatMap((round) => round[name]);
  const [rate, nodeUs, postgresUs, p50] = ['rate', 'nodeUs', 'postgresUs', 'latencies'].map((name) =>
    quantile(all(name), 0.5),
  );
  return {
    rates: all('rate'),
    postgresTimes: all('postgresUs'),
    rate,
    nodeUs,
    postgresUs,
    p50,
    p99: quantile(all('latencies'), 0.99),
  };
}

/** The median of the rounds' ratios, and the range of their middle half. */
export function ratioOf(ours, theirs, of = 'rates') {
  const ratios = ours[of].map((value, round) => value / theirs[of][round]);
  return { ratio: quantile(ratios, 0.5), low: quantile(ratios, 0.25), high: quantile(ratios, 0.75) };
}
