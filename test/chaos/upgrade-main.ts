import { randomInt } from 'node:crypto';
import { Command } from 'commander';
import { runLiveUpgrade } from './live-upgrade.ts';
import { listed, printFindings, wholeNumber } from './output.ts';

const { seed, events, rate, before, after } = new Command('npm run chaos:upgrade --')
  .description(
    'Migrates a database of release 0.1 on a throwaway server, under traffic to both releases, then checks a ledger.',
  )
  .option('--events <n>', 'events in the database beforehand, each with a key and a message', wholeNumber, 1_000_000)
  .option('--rate <n>', 'new Stripe events a second', wholeNumber, 50)
  .option('--before <seconds>', 'traffic before the migration, as a control', wholeNumber, 30)
  .option('--after <seconds>', 'traffic after it', wholeNumber, 15)
  .option('--seed <n>', 'repeats the events of a run, though not their timing', wholeNumber, randomInt(1e9))
  .parse()
  .opts();

console.log(`Seed ${seed}`);
const run = await runLiveUpgrade({
  seed,
  history: events,
  rate,
  beforeMs: before * 1000,
  afterMs: after * 1000,
  settings: ['fsync=on'],
  onProgress: console.error,
});

console.log(`Migrated ${events} events (${run.size}) in ${(run.migrationMs / 1000).toFixed(1)} s`);
for (const [name, { replies, waits }] of Object.entries(run.periods)) {
  waits.sort((a, b) => a - b);
  const [median, p99, longest] = [0.5, 0.99, 1].map((share) => Math.round(waits[Math.ceil(share * waits.length) - 1]));
  console.log(
    `  ${name.padEnd(9)} ${waits.length} requests: median ${median} ms, 99% ${p99} ms, longest ${longest} ms`,
  );
  console.log(`  replies   ${listed(replies)}`);
}
console.log(`  effects   ${run.effects}`);
const failed = printFindings(run.findings);
console.log(failed ? 'FAILED.' : 'Passed.');
process.exit(failed ? 1 : 0);
