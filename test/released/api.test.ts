import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { advice, compare, SNAPSHOTS } from './snapshots.ts';

test.each(SNAPSHOTS)('the package is as $name records it', ({ name, file, current }) => {
  const problem = advice(name, compare(readFileSync(file, 'utf8'), current()));
  expect(problem === undefined, problem).toBe(true);
});

const RELEASED = `interface DrainOptions
  readonly budgetMs?: number

interface Stats
  readonly days: number

hookonce stats
  --json
`;

test.each([
  ['an optional option', 'budgetMs?: number', 'budgetMs?: number\n  readonly limit?: number', 0, 1],
  ['a field of a result', 'days: number', 'days: number\n  readonly weeks: number', 0, 1],
  ['a command with a required flag', '--json', '--json\nhookonce top\n  required --by <value>', 0, 1],
  ['a required option', 'budgetMs?: number', 'budgetMs?: number\n  readonly limit: number', 1, 0],
  ['a required flag', '--json', '--json\n  required --by <value>', 1, 0],
  ["an option's type", 'budgetMs?: number', 'budgetMs?: string', 1, 1],
  ['a member that moves to another type', '\ninterface Stats\n', '', 2, 0],
])('a break is told from an addition: %s', (_, from, to, broken, added) => {
  const found = compare(RELEASED, RELEASED.replace(from, to));
  expect([found.broken.length, found.added.length]).toEqual([broken, added]);
});
