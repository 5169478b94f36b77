import { readFileSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { advice, compare, SNAPSHOTS } from './snapshots.ts';

const { values: flags } = parseArgs({ options: { 'allow-changes': { type: 'boolean' } } });

for (const { name, file, current } of SNAPSHOTS) {
  const text = current();
  const differences = compare(readFileSync(file, 'utf8'), text);
  if (differences.broken.length > 0 && !flags['allow-changes']) {
    console.error(advice(name, differences));
    process.exitCode = 1;
  } else {
    writeFileSync(file, text);
    console.log([`Wrote test/released/${name}.`, ...differences.broken, ...differences.added].join('\n  '));
  }
}
