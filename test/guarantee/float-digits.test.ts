import { expect, test } from 'vitest';
import { createApp } from '../support/app.ts';
import { databaseUrl, pgBackend } from '../support/backends.ts';
import { invoicePaid } from '../support/stripe.ts';

// On PostgreSQL 13, `extract` gives a float, of which this setting prints 15 digits. A time in microseconds has 16.
test.runIf(databaseUrl)('the worker finds an event and its message with extra_float_digits at 0', async () => {
  const app = await createApp({ backend: pgBackend({ options: '-c extra_float_digits=0' }) });
  app.on({ mode: 'deferred' }, async ({ tx, outbox }) => {
    await app.credit(tx);
    outbox.add('receipt', {}, { delayMs: 1e7 });
  });
  await app.deliver(invoicePaid());
  for (const table of ['events', 'messages']) {
    await app.sql(`UPDATE ${app.schema}.${table} SET due_at = '2025-01-01 00:00:00.000009Z'`);
    await app.hooks.drain();
  }
  expect([await app.balance(), app.sent.length]).toEqual([5000, 1]);
});
