import { expect, test } from 'vitest';
import { fail } from '../support/app.ts';
import { event, failing, platform } from './platform.ts';

const DEFERRED = { mode: 'deferred' };
const WIDER = { 'invoice.paid': ['*', 'invoice.*'], 'invoice.*': ['*'] };

test.each([
  ['invoice.paid', true],
  ['invoice.*', true],
  ['invoice.paid', false],
])('a process with a wider pattern leaves an event that is meant for %s (retries: %s)', async (pattern, retries) => {
  const db = await platform();
  const deploy = (setup) => db.deploy({ definition: { retries }, patterns: [pattern], ...setup });
  const [stored, backingOff, failed] = ['stored', 'backing off', 'failed'].map((id) => event(id));
  await deploy(failing).deliver(failed);
  await deploy({ during: () => fail() }).deliver(backingOff);
  const intended = deploy({ handler: DEFERRED });
  await intended.deliver(stored);

  for (const handler of [{}, DEFERRED]) {
    const wider = deploy({ patterns: WIDER[pattern], handler });
    expect(await wider.play(stored, backingOff, failed)).toEqual([200, 200, 200]);
  }
  expect(await db.paid()).toEqual([]);
  await intended.play();
  expect(await db.paid()).toEqual(['backing off', 'failed', 'stored'].map((id) => `${id} ${pattern}`));
});

test('the narrowest handler that any receiver had gets the event', async () => {
  const db = await platform();
  const [wide, middle, narrow] = ['*', 'invoice.*', 'invoice.paid'].map((pattern) =>
    db.deploy({ patterns: [pattern], handler: DEFERRED }),
  );
  for (const app of [wide, middle, wide]) await app.deliver(event('a'));
  await wide.play();
  await narrow.play();
  expect(await db.paid()).toEqual(['a invoice.paid']);
});

test('an alert says when the intended handler is gone, and a retry routes afresh', async () => {
  const db = await platform();
  const gone = db.deploy({ tenancy: 'payload', handler: DEFERRED });
  for (const tenant of ['acme', 'beta']) await gone.deliver(event('a', tenant));
  await db.age('events', '5 minutes');
  const app = db.deploy({ tenancy: 'payload', patterns: ['*'] });
  await app.play();
  expect(app.alerts).toMatchObject([{ kind: 'unrunnable_work', types: [{ source: 'shop', type: 'invoice.paid' }] }]);
  await app.retry('a', 'acme');
  await app.play();
  expect(await db.paid()).toEqual(['acme a *']);
  expect(await db.rows()).toEqual(['acme a completed', 'beta a pending']);
});
