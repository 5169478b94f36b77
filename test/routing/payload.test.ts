import * as v from 'valibot';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { createApp, fail, forever } from '../support/app.ts';
import { invoicePaid } from '../support/stripe.ts';

const withAmount = (amount) => invoicePaid({ data: { amount } });
const standard = (validate) => ({ '~standard': { version: 1, vendor: 'test', validate } });

const SCHEMAS = {
  Zod: z.object({ data: z.object({ amount: z.string().transform(Number) }) }),
  'Zod, async': z.object({ data: z.object({ amount: z.string().transform(async (text) => Number(text)) }) }),
  Valibot: v.object({ data: v.object({ amount: v.pipe(v.string(), v.transform(Number)) }) }),
};
const cases = Object.entries(SCHEMAS).flatMap((entry) => ['inline', 'deferred'].map((mode) => [mode, ...entry]));

test.each(cases)('%s, with %s: keys and the handler get the output, and a misfit is kept', async (mode, _, payload) => {
  const app = await createApp();
  const seen = [];
  const lock = (event) => seen.push(event.payload) && false;
  app.on({ mode, payload, lock }, ({ event }) => void seen.push(event.payload));
  const [fit, misfit] = [withAmount('5000'), withAmount(5000)];
  for (const event of [fit, misfit]) expect((await app.deliver(event)).status).toBe(200);
  await app.hooks.drain();
  expect(seen).toEqual(Array(2).fill({ data: { amount: 5000 } }));
  expect(await app.record(fit)).toMatchObject({ status: 'completed', payload: fit });
  expect(await app.record(misfit)).toMatchObject({
    status: 'failed',
    payload: misfit,
    errors: [{ code: 'invalid_payload', message: expect.stringContaining('(data.amount: ') }],
  });
  expect(app.alerts).toMatchObject([{ eventId: misfit.id }]);

  const fixed = app.twin();
  fixed.hooks.on('stripe', '*', { payload: z.object({ data: z.object({ amount: z.number() }) }) }, app.pay);
  await fixed.hooks.events.retry('stripe', misfit.id).then(fixed.hooks.drain);
  expect(await app.balance()).toBe(5000);
  expect((await app.deliver(misfit)).replayed).toBe(true);
});

test('a long list of issues is cut short', async () => {
  const app = await createApp();
  app.on({ payload: z.object({ data: z.array(z.string()) }) }, app.pay);
  await app.deliver(invoicePaid({ data: Array(1000).fill(0) }));
  expect(app.alerts[0].error).toMatch(/data\.4: .*; and 995 more\)/);
});

test.each([
  [() => fail('the lookup broke'), 'the lookup broke'],
  [forever, 'schema timed out'],
])('a schema that throws or hangs is an ordinary failure (%#)', async (validate, message) => {
  const app = await createApp();
  app.on({ payload: standard(validate), timeoutMs: 200 }, app.pay);
  const event = invoicePaid();
  expect((await app.deliver(event)).status).toBe(500);
  expect(await app.record(event)).toMatchObject({
    status: 'pending',
    errors: [{ message: expect.stringContaining(message) }],
  });
});

test('a rerun after a deadlock gets a fresh payload, checked again', async () => {
  const app = await createApp();
  const seen = [];
  app.on({ payload: SCHEMAS.Zod }, async ({ event, tx }) => {
    if (seen.push(event.payload.data.amount++) === 1) await tx.query(`DO $$ BEGIN RAISE deadlock_detected; END $$`);
  });
  await app.deliver(withAmount('5000'));
  expect(seen).toEqual([5000, 5000]);
});
