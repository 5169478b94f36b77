// Sides take turns in many short rounds, so that whatever slows the machine for a while slows them all.
import { startSide } from './side.js';

const WARM_UP_ROUNDS = 4;
const FIRST_COUNT = 256;

export function quantile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * share), values.length - 1)];
}

/** Runs each of `specs`, checks its ledger, and resolves to its rates, one for each round, and its latencies. */
export async function contest(db, url, specs, { rounds, roundMs }) {
  const entries = [];
  try {
    for (const [name, spec] of Object.entries(specs)) {
      const side = await startSide(db, url, spec);
      entries.push({
        name,
        side,
        ms: roundMs * (spec.roundsLonger ?? 1),
        count: FIRST_COUNT,
        rates: [],
        latencies: [],
      });
    }
    for (let round = -WARM_UP_ROUNDS; round < rounds; round++) {
      for (const entry of round % 2 ? entries.toReversed() : entries) {
        const { rate, latencies } = await entry.side.round(entry.count);
        if (round < 0) entry.count = Math.max(FIRST_COUNT, Math.round((rate * entry.ms) / 1000));
        else {
          entry.rates.push(rate);
          entry.latencies.push(latencies);
        }
      }
    }
    for (const { side } of entries) await side.check();
    return Object.fromEntries(entries.map(({ name, rates, latencies }) => [name, summary(rates, latencies.flat())]));
  } finally {
    await Promise.all(entries.map(({ side }) => side.stop()));
  }
}

function summary(rates, latencies) {
  return { rates, rate: quantile(rates, 0.5), p50: quantile(latencies, 0.5), p99: quantile(latencies, 0.99) };
}

/** The median of the rounds' ratios, and the range of their middle half. */
export function ratioOf(ours, theirs) {
  const ratios = ours.rates.map((rate, round) => rate / theirs.rates[round]);
  return { ratio: quantile(ratios, 0.5), low: quantile(ratios, 0.25), high: quantile(ratios, 0.75) };
}
