import { expect, test, vi } from 'vitest';
import { barrier, createApp, fail } from '../support/app.ts';
import { addMessages, countMessages } from '../support/outbox.ts';

const MEBIBYTE = 1024 * 1024;

/** A worker whose `kinds` hang until the test ends, beside a `receipt` that works. */
async function withHanging(kinds) {
  let hanging;
  const hang = vi.fn(() => hanging.wait());
  const receipt = vi.fn();
  const outbox = { ...Object.fromEntries(kinds.map((kind) => [kind, hang])), receipt };
  const app = await createApp({ outbox, timeoutMs: 600_000 });
  hanging = barrier();
  return { ...app, hang, receipt, open: hanging.open };
}

test('a worker with one kind sends 10 messages at once', async () => {
  const receipt = vi.fn(() => sending.wait());
  const app = await createApp({ outbox: { receipt } });
  const sending = barrier();
  await addMessages(app, 'receipt', 20);
  await app.hooks.start();
  await expect.poll(() => receipt.mock.calls.length).toBe(10);
  expect(await countMessages(app, 'lease IS NOT NULL')).toBe(10);
});

test.each([[['crm']], [['crm', 'chat']]])('a receipt is sent while the earlier kinds %j hang', async (kinds) => {
  const app = await withHanging(kinds);
  await app.hooks.start();
  for (const kind of kinds) {
    await addMessages(app, kind, 20);
    await expect.poll(() => countMessages(app, `kind = '${kind}' AND lease IS NOT NULL`)).toBeGreaterThan(0);
  }
  await addMessages(app, 'receipt', 1);
  await expect.poll(() => app.receipt.mock.calls.length).toBe(1);
  expect(app.hang).toHaveBeenCalledTimes(9);
});

test('a receipt does not wait behind thousands of messages that fail at once', async () => {
  const receipt = barrier();
  const crm = vi.fn(() => fail('the service is down'));
  const app = await createApp({ outbox: { crm, receipt: receipt.wait } });
  await addMessages(app, 'crm', 3000);
  await addMessages(app, 'receipt', 1);
  await app.hooks.start();
  await receipt.reached;
  receipt.open();
  expect(crm.mock.calls.length).toBeLessThan(1500);
});

test('large payloads are leased only as others end, and small ones go on meanwhile', async () => {
  const app = await withHanging(['report']);
  await addMessages(app, 'report', 3, () => 'x'.repeat(4 * MEBIBYTE));
  await app.hooks.start();
  await expect.poll(() => app.hang.mock.calls.length).toBe(2);
  await addMessages(app, 'receipt', 1);
  await expect.poll(() => countMessages(app, `status = 'sent'`)).toBe(1);
  expect(app.hang).toHaveBeenCalledTimes(2);
  app.open();
  await expect.poll(() => countMessages(app, `status = 'sent'`)).toBe(4);
});
