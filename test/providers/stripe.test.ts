import { expect, onTestFinished, test, vi } from 'vitest';
import { stripe } from '../../src/providers/index.ts';
import recorded from '../fixtures/deliveries.json';
import { createApp } from '../support/app.ts';
import { invoicePaid, SECRET, signed } from '../support/stripe.ts';
import { CODES } from './support.ts';

const deliveries = recorded.filter(({ provider }) => provider === 'stripe');

const open = (options) => createApp({ sources: { stripe: stripe({ secret: SECRET, ...options }) } });

function setClock(seconds) {
  vi.useFakeTimers({ toFake: ['Date'], now: seconds * 1000 });
  onTestFinished(() => vi.useRealTimers());
}

test.each(deliveries)('the recorded delivery $name', async ({ secret, now, headers, bodyBase64, expect: expected }) => {
  const app = await open({ secret });
  const seen = [];
  app.hooks.on('stripe', '*', ({ event }) => void seen.push(event));
  setClock(now + 0.999);
  const body = Buffer.from(bodyBase64, 'base64');
  const reply = await app.send({ method: 'POST', headers, body });
  if (!expected.valid) {
    expect([reply.status, reply.body, seen]).toEqual([400, { error: CODES[expected.reason] }, []]);
    return;
  }
  const { eventId: id, type, livemode, exact = {} } = expected;
  expect(reply.status).toBe(200);
  expect(seen).toMatchObject([{ id, type, occurredAt: new Date(expected.occurredAt), payload: { livemode } }]);
  for (const [path, value] of Object.entries(exact)) expect(seen[0].payload).toHaveProperty(path, value);
  expect(await app.sql(`SELECT encode(payload, 'hex') AS hex FROM ${app.schema}.events`)).toEqual([
    { hex: body.toString('hex') },
  ]);
});

test('any secret of a list works, as people paste it, and an unset one is passed over', async () => {
  const app = await open({ secret: [undefined, ' whsec_new\r\n', '', '\ufeffwhsec_old\n'] });
  const statusWith = async (secret) => (await app.send(signed(invoicePaid(), { secret }))).status;
  expect(await Promise.all(['whsec_new', 'whsec_old', 'whsec_gone'].map(statusWith))).toEqual([200, 200, 400]);
});

test('toleranceMs applies both ways, and a refusal logs the skew', async () => {
  const app = await open({ toleranceMs: 10_000 });
  const now = 1_790_000_000;
  setClock(now);
  const statuses = [];
  for (const age of [10, -10, 11, -11])
    statuses.push((await app.send(signed(invoicePaid(), { timestamp: now - age }))).status);
  expect(statuses).toEqual([200, 200, 400, 400]);
  expect(app.logs.filter(({ level }) => level === 'warn')).toMatchObject([
    { skewMs: 11_000, message: expect.stringMatching(/11 s in the past.*toleranceMs/) },
    { skewMs: -11_000, message: expect.stringMatching(/11 s in the future/) },
  ]);
});

test.each([undefined, null, 'yesterday', -1, 1e18, {}])(
  'an event created at %j runs, with no time',
  async (created) => {
    const app = await open();
    app.on(({ event }) => event.occurredAt === undefined);
    const event = invoicePaid({ created });
    await app.deliver(event);
    expect(await app.record(event)).toMatchObject({ result: true, occurredAt: undefined });
  },
);
