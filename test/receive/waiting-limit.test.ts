import { expect, test } from 'vitest';
import { WaitingLimit } from '../../src/receive/waiting-limit.ts';

function fill(limit, tenant, bytes = 1) {
  const leaves = [];
  expect(() => {
    while (leaves.length < 5000) leaves.push(limit.enter(tenant, bytes));
  }).toThrow('already waiting');
  return leaves;
}

test('each flooding tenant takes half of what is left, by count and by size, and the room comes back', () => {
  const limit = new WaitingLimit(false);
  const floods = ['acme', '', 'beta'].map((tenant) => fill(limit, tenant));
  expect(floods.map(({ length }) => length)).toEqual([1250, 625, 313]);
  for (const leave of floods.flat()) leave();
  expect(fill(limit, 'acme', 1024 * 1024)).toHaveLength(64);
});

test('without tenants, one sender has all of the room', () => {
  const limit = new WaitingLimit(false);
  expect(fill(limit, '')).toHaveLength(2500);
  expect(() => limit.enter('', 1)).toThrow('are already waiting. Shorten');
});
