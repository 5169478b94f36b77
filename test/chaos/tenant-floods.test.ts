import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { event, platform } from '../guarantee/platform.ts';
import { barrier } from '../support/app.ts';

test.each([
  ['small', 'payload', undefined, 1, 2500],
  ['large', 'route', 'acme', 8 * 1024 * 1024, 17],
])("a flood of %s deliveries takes only its tenant's share of the room", async (_, tenancy, tenant, bytes, count) => {
  const db = await platform();
  const gate = barrier();
  const app = db.deploy({ tenancy, during: ({ event }) => event.id === 'flood' && gate.wait() });
  const body = event('flood', tenant, { padding: 'x'.repeat(bytes) });
  const replies = [];
  // One at a time, so that their bodies are not still arriving together.
  for (let copy = 0; copy < count; copy++) await nextTurn(replies.push(app.deliver(body)));
  expect(await replies.at(-1)).toMatchObject({ status: 503, body: { error: 'overloaded' } });
  expect((await app.deliver(event('a', 'beta'))).body).toEqual({ status: 'completed' });
  gate.open();
  await Promise.all(replies);
  expect((await app.deliver(body)).replayed).toBe(true);
});
