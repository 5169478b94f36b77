import { describe, expect, test } from 'vitest';
import { EMAIL, listen, of, STRANGER, shop, sourceWith } from '../repair/erasable.ts';
import { event, platform } from './platform.ts';

describe.each([
  ['acme', 'beta'],
  ['beta', 'acme'],
])('an old event of %s that moves to the same id as one of %s', (owner, other) => {
  const id = ({ payload }) => payload.order;
  const old = event('a', owner, { order: '1', message: 'welcome' });
  const theirs = event('b', other, { order: '1' });
  const again = (account) => event(`c-${account}`, account, { order: '2', message: 'welcome' });
  const receipts = async (db) =>
    (await db.sql(`SELECT payload FROM ${db.schema}.messages`)).map(({ payload }) => JSON.parse(payload)).sort();

  test('keeps its message, if the other came after there were tenants', async () => {
    const db = await platform();
    await db.deploy().play(old);
    await db.deploy({ tenancy: 'payload' }).play(theirs);
    await db.deploy({ tenancy: 'payload', id }).play(old, theirs, again(owner), again(other));
    expect([await receipts(db), await db.held()]).toEqual([['a', `${other} c-${other}`], []]);
  });

  test('keeps its message, if the other is as old and moves later', async () => {
    const db = await platform();
    await db.deploy().play(old, theirs);
    await db.deploy({ tenancy: 'payload', id }).play(old, theirs, again(owner), again(other));
    expect([await receipts(db), await db.held()]).toEqual([['a', `${other} c-${other}`], []]);
  });

  test.each([
    ['has moved there first', [theirs, old]],
    ['has always had that id', [old, { ...theirs, id: '1' }]],
  ])('has a repeat of its message held for a person, if the other is as old and %s', async (_, events) => {
    const db = await platform();
    await db.deploy().play(...events);
    await db.deploy({ tenancy: 'payload', id }).play(...events, again(owner), again(other));
    expect([await receipts(db), await db.held()]).toEqual([['a'], ['acme 2', 'beta 2']]);
  });

  test.each(['newer', 'as old'])('has its messages erased with it, and not with one that is %s', async (age) => {
    const tenant = ({ payload }) => payload.account;
    const events = [of('a', 'welcome', { account: owner }), of('b', 'deferred', { ...STRANGER, account: other })];
    const before = await shop();
    await before.play(events[0]);
    await (age === 'newer' ? listen(before.twin(sourceWith({ tenant }))) : before).play(events[1]);
    const app = listen(before.twin(sourceWith({ tenant, id: () => '1' })));
    await app.play(...events);
    expect(await app.hooks.erase('cus_2', { tenant: other })).toMatchObject({ events: 1, messages: 0 });
    expect(await app.hooks.erase('cus_1', { tenant: owner })).toMatchObject({ events: 1, messages: 2 });
    expect(await before.tablesWith(EMAIL)).toEqual([]);
  });
});
