import { expect, test } from 'vitest';
import { EMAIL, listen, NOTHING, of, STRANGER, shop, sourceWith } from './erasable.ts';

const tenant = ({ payload }) => payload.account;
const acme = { account: 'acme' };

test('reaches the messages of an event that gained a tenant, and later a new id', async () => {
  const before = await shop();
  const event = of('a', 'welcome', acme);
  await before.play(event);
  await listen(before.twin(sourceWith({ tenant }))).play(event);
  const app = listen(before.twin(sourceWith({ tenant, id: ({ payload }) => payload.data.object.id })));
  await app.play(event);
  expect(await app.hooks.erase('cus_1', { tenant: 'acme' })).toMatchObject({ events: 1, messages: 2 });
  expect(await before.tablesWith(EMAIL)).toEqual([]);
});

test('reaches a payload that has replaced a later one with the same new id', async () => {
  const before = await shop();
  await before.deliver(of('a', 'deferred'));
  const app = before.twin(sourceWith({ id: () => 'a2' }));
  app.hooks.on('stripe', 'deferred', { mode: 'deferred', retry: { maxAttempts: 1 } }, () =>
    Promise.reject(new Error()),
  );
  await app.deliver(of('b', 'deferred', STRANGER));
  await app.hooks.drain();
  expect(await before.tablesWith(EMAIL)).toEqual(['events']);
  await app.hooks.erase('cus_1');
  expect(await before.tablesWith(EMAIL)).toEqual([]);
});

test('reaches a message that names the subject, once retention has deleted its event', async () => {
  const app = await shop();
  await app.play(of('a', 'welcome'), of('b', 'welcome', STRANGER));
  expect(await app.hooks.erase(EMAIL, { dryRun: true })).toMatchObject({ messages: 0 });
  await app.hooks.prune({ payloadMs: 0, idMs: 0 });
  expect(await app.hooks.erase(EMAIL)).toEqual({ ...NOTHING, messages: 2, keys: 1, alerts: 1 });
  expect([await app.tablesWith(EMAIL), await app.tablesWith(STRANGER.email)]).toEqual([
    [],
    ['alerts', 'messages', 'once_keys'],
  ]);
});

test("leaves a message of another tenant's event, which has moved away from it", async () => {
  const before = await shop();
  await before.play(of('a', 'welcome', acme));
  const app = listen(before.twin(sourceWith({ tenant })));
  await app.play(of('a', 'welcome', acme));
  expect(await app.hooks.erase(EMAIL, { tenant: null })).toMatchObject({ messages: 0 });
});
