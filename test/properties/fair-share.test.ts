import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { DueGroups, MAX_GROUPS_OF_TENANT } from '../../src/schedule/due-groups.ts';
import { FairShare } from '../../src/schedule/fair-share.ts';
import { GroupFinder } from '../../src/schedule/group-finder.ts';
import { forAll } from './support.ts';

// The worker's choice of what to lease, with no database.

const share = fc.record({ tenant: fc.constantFrom('', 'x', 'y', 'z'), type: fc.constantFrom('a', 'b', 'c', 'd') });

const story = fc.record({
  capacity: fc.integer({ min: 3, max: 16 }),
  hangs: fc.constantFrom({ tenant: 'x' }, { type: 'a' }),
  // A number ends that one of the running items, unless it hangs.
  steps: fc.array(fc.oneof(fc.tuple(share, fc.integer({ min: 1, max: 20 })), fc.nat()), { maxLength: 30 }),
});

test('whatever one tenant or one type leaves hanging, all other work is done, within the capacity', async () => {
  await forAll(story, ({ capacity, hangs, steps }) => {
    const [groups, fairShare] = [new DueGroups(), new FairShare()];
    const isHanging = ({ tenant, type }) => tenant === hangs.tenant || type === hangs.type;
    const [running, waiting] = [[], []];
    let clock = 0;

    function lease() {
      for (;;) {
        const { counts } = fairShare.plan(groups, { capacity, types: 4, hasTenants: true, running }, () => true);
        if (counts.size === 0) return;
        for (const [due, count] of counts) {
          const rows = waiting.filter(({ tenant, type }) => tenant === due.tenant && type === due.type);
          for (const row of rows.splice(0, count)) running.push(...waiting.splice(waiting.indexOf(row), 1));
          groups.update(due, { dueAts: rows.slice(0, 10).map(({ dueAt }) => dueAt) });
        }
        expect(running.length).toBeLessThanOrEqual(capacity);
      }
    }

    function end(index) {
      const healthy = running.filter((one) => !isHanging(one));
      if (healthy.length > 0) running.splice(running.indexOf(healthy[index % healthy.length]), 1);
      return healthy.length > 0;
    }

    for (const step of steps) {
      if (Array.isArray(step)) {
        const rows = Array.from({ length: step[1] }, () => ({ ...step[0], dueAt: clock++ }));
        waiting.push(...rows);
        groups.add(rows[0], step[0].type, '');
      } else end(step);
      lease();
    }
    while (end(0)) lease();
    expect(waiting.filter((one) => !isHanging(one))).toEqual([]);
  });
});

test.each(['is using all of its room', 'is paused'])('a plan passes over 10,000 tenants of a type that %s', (why) => {
  const groups = new DueGroups();
  for (const type of ['a', 'b'])
    for (let index = 0; index < 10_000; index++) groups.add({ tenant: type + index, dueAt: index }, type, '');
  const all = () => true;
  if (why === 'is paused') groups.update(groups.nextInTurn(all, all)[0], { dueAts: [], typePausedMs: 60_000 });
  const running = Array(why === 'is paused' ? 0 : 9).fill({ tenant: 'other', type: 'a' });
  const reads = vi.spyOn(Set.prototype, 'has');
  const { counts } = new FairShare().plan(groups, { capacity: 10, types: 2, hasTenants: true, running }, all);
  const { length } = reads.mock.calls;
  reads.mockRestore();
  expect([...counts.keys()][0]).toMatchObject({ tenant: 'b0' });
  expect(length).toBeLessThan(200);
});

test("only a tenant's oldest groups are remembered, however many types it makes up", () => {
  const groups = new DueGroups();
  for (let dueAt = MAX_GROUPS_OF_TENANT + 50; dueAt > 0; dueAt--)
    groups.add({ tenant: 'x', dueAt }, `type ${dueAt}`, '');
  const all = () => true;
  const kept = groups.nextInTurn(all, all).map(({ group }) => group.dueAt);
  expect([kept.length, Math.max(...kept)]).toEqual([MAX_GROUPS_OF_TENANT, MAX_GROUPS_OF_TENANT]);
});

test("a type's many groups do not crowd out another type, and the rest are asked for in time", () => {
  const groups = new DueGroups();
  for (let dueAt = 0; dueAt < MAX_GROUPS_OF_TENANT + 50; dueAt++)
    groups.add({ tenant: '', dueAt }, 'hot', `lock ${dueAt}`);
  groups.add({ tenant: '', dueAt: 9999 }, 'other', '');
  const all = () => true;
  const kept = groups.nextInTurn(all, all);
  expect(kept.filter(({ type }) => type === 'other')).toHaveLength(1);
  expect(kept.filter((due) => groups.update(due, { rows: [], dueAts: [] }))).toHaveLength(1);
});

test.each([
  [1, true],
  [100, false],
])(
  'a burst that hides the newest rows is followed by a listing, if that is quick (%i ms)',
  async (tookMs, isListed) => {
    const finder = new GroupFinder({ name: 'event', typeParts: 2, hasType: () => true }, () => false);
    const answering = (answer) => ({ run: async () => ({ groups: [], now: 0, ...answer }) });
    await finder.nextPage({})(answering({ last: null, tookMs }));
    await finder.lookAtNewRows(answering({ rows: 500 }));
    expect(finder.nextPage({}) !== undefined).toBe(isListed);
  },
);
