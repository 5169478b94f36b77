import { expect, test } from 'vitest';
import { barrier, createApp, times } from '../support/app.ts';
import { invoicePaid } from '../support/stripe.ts';

const MIB = 1024 * 1024;

/** Sends `bytes` of a body and then nothing. */
function stall({ send }, bytes) {
  const ending = barrier();
  const body = new ReadableStream({
    start: (controller) => controller.enqueue(new Uint8Array(bytes)),
    pull: (controller) => ending.wait().then(() => controller.close()),
  });
  return { reply: send({ method: 'POST', body, duplex: 'half' }), finish: ending.open };
}

test.each([
  ['large', 9 * MIB, 10, 3],
  ['tiny', 1, 4100, 6],
])('stalled senders of %s bodies give way, oldest first, and keep no one out', async (_, bytes, count, shed) => {
  const app = await createApp();
  app.on(app.pay);
  const stalled = await times(count, () => stall(app, bytes));
  expect((await app.deliver(invoicePaid())).status).toBe(200);
  for (const { finish } of stalled) finish();
  const replies = await Promise.all(stalled.map(({ reply }) => reply));
  expect(replies.map(({ status }) => status)).toEqual([...Array(shed).fill(503), ...Array(count - shed).fill(400)]);
  expect([replies[0].body.error, replies[0].headers.get('retry-after')]).toEqual(['overloaded', '5']);
});

test('waiting deliveries are limited by their size too, and the room comes back', async () => {
  const app = await createApp({ connections: 1 });
  const running = barrier();
  app.on(running.wait);
  const first = app.deliver(invoicePaid());
  await running.reached;
  const large = invoicePaid({ padding: 'x'.repeat(8 * MIB) });
  const replies = [];
  // One at a time, so that their bodies are not still arriving together.
  for (let copy = 0; copy < 17; copy++)
    await new Promise((resolve) => setImmediate(resolve, replies.push(app.deliver(large))));
  expect(await replies.at(-1)).toMatchObject({ status: 503, body: { error: 'overloaded' } });
  running.open();
  await first;
  expect((await Promise.all(replies)).filter(({ status }) => status === 200)).toHaveLength(16);
  expect((await app.deliver(large)).replayed).toBe(true);
});
