import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { createTestConsumer } from '../../src/testing/index.ts';
import { otherOrders } from '../../src/testing/orders.ts';
import { node } from '../support/processes.ts';
import { event, LEDGER, STATUSES, shop } from './shop.ts';

const databaseUrl = inject('databaseUrl');
const places = [{ name: 'PGlite' }, ...(databaseUrl ? [{ name: 'PostgreSQL', databaseUrl }] : [])];

const story = (type) => [event(type, { status: 'active' }, 100), event(type, { status: 'canceled' }, 101)];

describe.each(places)('on $name', (place) => {
  const { hooks, outside, charges, setup } = shop();
  let app;
  beforeAll(async () => {
    app = await createTestConsumer(hooks, { setup, databaseUrl: place.databaseUrl });
  });
  afterAll(() => app.close());

  test("a delivery has pg's tx, and nothing reaches the world outside", async () => {
    expect(await app.deliver(event('stuck'))).toMatchObject({ status: 'pending', errors: [{ code: 'timeout' }] });
    expect(await app.deliver(event('broken'))).toMatchObject({ status: 'failed' });
    expect(await app.deliver(event('paid.deferred'))).toMatchObject({ status: 'completed' });
    expect(await app.deliver(event('refund'))).toMatchObject({ status: 'completed' });
    expect((await app.pool.query('SELECT cents FROM ledger')).rows).toEqual([{ cents: '4000' }]);
    expect(await app.messages()).toEqual([{ kind: 'receipt', key: undefined, payload: { entry: expect.any(Number) } }]);
    expect(outside).toEqual([]);
  });

  test('a correct handler passes, serial ids and all', async () => {
    await expect(app.checkHandler({ event: event('paid'), probe: LEDGER })).resolves.toBeUndefined();
  });

  test("a handler that writes through the app's pool passes", async () => {
    await expect(app.checkHandler({ event: event('paid.pool'), probe: LEDGER })).resolves.toBeUndefined();
    expect(outside).toEqual([]);
  });

  test('a write through a second pool is caught, though the handler swallows the error', async () => {
    await expect(app.checkHandler({ event: event('paid.second'), probe: LEDGER })).rejects.toThrow(
      /called pool.query\(`INSERT INTO ledger.*not the consumer's.*may lead to real data/,
    );
    expect(outside).toEqual([]);
  });

  test('a handler that depends on order is caught', async () => {
    await expect(app.checkOrder({ events: story('status.naive'), probe: STATUSES })).rejects.toThrow(
      /events\[1].*\n.*events\[0].*\nIn the probe:\n {2}- id: 'in_1', status: 'canceled'\n {2}\+ id: 'in_1', status: 'active'/,
    );
  });

  // The rest does not depend on the database.
  if (place !== places.at(-1)) return;

  test('deferred mode, latest and RetryLater pass', async () => {
    await expect(app.checkHandler({ event: event('paid.deferred'), probe: LEDGER })).resolves.toBeUndefined();
    const events = [event('paid'), event('refund')];
    await expect(app.checkOrder({ events, probe: LEDGER })).resolves.toBeUndefined();
    await expect(app.checkOrder({ events: story('status.latest'), probe: STATUSES })).resolves.toBeUndefined();
  });

  test('a refund that is lost when it comes first is caught', async () => {
    const check = { given: [event('paid', { id: 'in_0' })], events: [event('paid'), event('refund.naive')] };
    await expect(app.checkOrder({ ...check, probe: LEDGER })).rejects.toThrow(
      /\+ id: 2, invoice: 'in_1', cents: '5000'/,
    );
  });

  test.each([
    ['paid.charge', () => charges.length, /failure before the commit.*\n.*\n {2}- 1\n {2}\+ 2/],
    ['paid.key', () => charges.length, /one after another.*\n.*\n {2}- 1\n {2}\+ 2/],
    ['paid.attempt', undefined, /In the outbox:\n {2}- .*attempt: 1.*\n {2}\+ .*attempt: 2/],
  ])('the effect of %s is caught', (type, probe, message) =>
    expect(app.checkHandler({ event: event(type), probe })).rejects.toThrow(message),
  );

  test.each([
    ['unhandled', { event: event('other') }, /could not tell.*\n.*No handler has this type/],
    ['of the other mode', { event: { payload: { ...event('paid').payload, livemode: true } } }, /skipped \(mode\)/],
    ['refused', { event: { payload: {} } }, /"stripe" refused the event/],
    ['failed', { event: event('broken') }, /could not tell.*\n.*"missing" does not exist/],
    ['postponed', { event: event('refund') }, /could not tell.*\n.*ended pending: not paid yet/],
    ['skipped', { event: event('unpaid') }, /nothing in the probe changed.*\n.*skipped \(handler\)/],
    ['not probed', { event: event('paid'), probe: STATUSES }, /nothing in the probe changed/],
    ['probed wrongly', { event: event('paid'), probe: 'SELECT nothing' }, /The probe failed/],
    ['random', { event: event('paid.random'), probe: undefined }, /two clean runs ended differently/],
    ['probed by a clock', { event: event('paid'), probe: () => performance.now() }, /two runs started differently/],
  ])('an event that is %s never passes', (_, check, message) =>
    expect(app.checkHandler({ probe: LEDGER, ...check })).rejects.toThrow(message),
  );

  test('a story that repeats an id never passes', async () => {
    const paid = event('paid');
    await expect(app.checkOrder({ events: [paid, paid], probe: LEDGER })).rejects.toThrow('only a duplicate');
  });

  test('a check has its test consumer to itself, and compares what it is told to of a message', async () => {
    const running = app.checkHandler({ event: event('paid.random'), outbox: ({ payload }) => payload.to });
    await expect(app.reset()).rejects.toThrow('checkHandler is still running');
    await expect(running).resolves.toBeUndefined();
  });
});

test('every order is tried, or else a sample that its seed decides', () => {
  const distinct = (orders) => new Set(orders.map(String)).size;
  expect(distinct([[0, 1, 2, 3], ...otherOrders(4, 24, 1)])).toBe(24);
  const sample = otherOrders(5, 10, 1);
  expect(distinct([[0, 1, 2, 3, 4], ...sample])).toBe(10);
  expect(sample[0]).toEqual([4, 3, 2, 1, 0]);
  expect(otherOrders(5, 10, 1)).toEqual(sample);
  expect(otherOrders(5, 10, 2)).not.toEqual(sample);
});

test('the built kit works under node --test, and lets the process end', async () => {
  const env = { TEST_DATABASE_URL: databaseUrl };
  const { code, output } = await node(['--test', '--test-reporter=tap', 'test/testing/node-runner.js'], { env }).ended;
  expect(output).toContain('# pass 1');
  expect(code).toBe(0);
});
