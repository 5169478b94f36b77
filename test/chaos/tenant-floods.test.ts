import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { event, platform } from '../guarantee/platform.ts';
import { barrier } from '../support/app.ts';

test.each([
  ['payload', undefined],
  ['route', 'acme'],
])("a flood takes only its tenant's share of the room, with tenants from the %s", async (tenancy, tenant) => {
  const db = await platform();
  const app = db.deploy({ tenancy, during: ({ event }) => event.tenant === tenant && gate.wait() });
  const gate = barrier();
  const large = (id) => event(`flood ${id}`, tenant, { padding: 'x'.repeat(8 * 1024 * 1024) });
  const replies = [];
  // One at a time, so that their bodies are not still arriving together.
  for (let id = 0; id < 17; id++) await nextTurn(replies.push(app.deliver(large(id))));
  expect(await replies.at(-1)).toMatchObject({ status: 503, body: { error: 'overloaded' } });
  expect((await app.deliver(event('a', 'beta'))).body).toEqual({ status: 'completed' });
  gate.open();
  expect((await Promise.all(replies)).filter(({ status }) => status === 200)).toHaveLength(8);
  expect((await app.deliver(large(16))).status).toBe(200);
});
