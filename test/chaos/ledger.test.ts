import { expect, test } from 'vitest';
import { ROOT, run } from '../support/processes.ts';
import { BATCH } from './story.ts';

const chaos = (flags) => run(`${ROOT}/node_modules/.bin/jiti`, ['test/chaos/main.ts', ...flags.split(' ')]);

test('a short run passes, with every kind of fault in every topology, batches of every kind, joined writes and tenants', async () => {
  const { code, output } = await chaos('--events 3000 --faults 30');
  expect(code, output).toBe(0);
  expect(output.match(/^ {2}faults .*/gm).map((line) => line.split(',').length)).toEqual([9, 9, 10]);

  const figures = (pattern) => [...output.matchAll(pattern)].map(([, figure]) => Number(figure));
  const total = (pattern) => figures(pattern).reduce((sum, figure) => sum + figure, 0);
  expect(
    figures(/(\d+) events committed in/g).filter((events) => events >= 100),
    output,
  ).toHaveLength(3);
  expect(figures(/the largest of (\d+)/g), output).toContain(BATCH);
  for (const kind of ['plain', 'once', 'lock', 'latest']) {
    for (const mode of ['inline', 'deferred']) {
      expect(total(new RegExp(`${kind}\\.${mode} (\\d+)`, 'g')), output).toBeGreaterThanOrEqual(10);
    }
  }
  for (const way of ['pool', 'own']) {
    for (const how of ['inline.alone', 'inline.shared', 'deferred.alone', 'deferred.shared']) {
      expect(total(new RegExp(`${way}\\.${how} (\\d+)`, 'g')), output).toBeGreaterThanOrEqual(20);
    }
  }
  for (const owner of ['stripe/', 'connect/', 'connect/acct_a', 'connect/acct_b', 'own/shop_a', 'own/shop_b']) {
    expect(total(new RegExp(`${owner} (\\d+)`, 'g')), output).toBeGreaterThanOrEqual(20);
  }
  expect(total(/(\d+) faults struck/g), output).toBeGreaterThanOrEqual(5);
  expect(total(/(\d+) handlers failed/g), output).toBeGreaterThan(0);
});

test.each([
  ['claim', 0, /doubled: \S+ \(evt_\d+.*took effect 2 times/],
  ['reply', 9, /lost: \S+ \(evt_\d+.*took effect 0 times/],
  ['keys', 0, /doubled: \S+\/in_[\s\S]*wrong states: \S+\/sub_\d+ ends at \S+\/evt_/],
  ['joining', 0, /doubled: \S+ \(evt_\d+.*took effect 2 times/],
])('with the %s sabotaged, the run fails, and prints its seed and the events', async (part, faults, finding) => {
  const { code, output } = await chaos(`--seed 7 --events 600 --faults ${faults} --topology direct --sabotage ${part}`);
  expect(output).toMatch(finding);
  expect(output).toContain('FAILED. To run it again: npm run chaos -- --seed 7');
  expect(code).toBe(1);
});
