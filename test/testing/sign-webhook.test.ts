import { expect, test } from 'vitest';
import { signWebhook } from '../../src/testing/index.ts';
import { repeatable } from '../../src/testing/sign-webhook.ts';
import { receive, SAMPLES, sampleOf } from '../providers/support.ts';
import { shop } from './shop.ts';

test.each(SAMPLES)('$name accepts what is signed for it', async ({ signer, draft }) => {
  const request = signWebhook(signer, { ...draft, url: '/hooks?a=1' }).toRequest();
  const delivery = { url: request.url, headers: Object.fromEntries(request.headers), body: await request.text() };
  expect(receive(signer, delivery, Date.now())).toMatchObject({ events: [{ id: draft.id, type: draft.type }] });
});

test("a consumer's source signs too, into parts", () => {
  const { hooks } = shop();
  const parts = { method: 'POST', url: '/hooks', body: '{}', headers: { 'stripe-signature': expect.any(String) } };
  expect(signWebhook(hooks, { payload: {}, url: '/hooks' })).toMatchObject(parts);
  expect(() => signWebhook(hooks, { payload: {}, source: 'other' })).toThrow('must be one of stripe');
});

test('copies of an event keep the id and the time that its headers carry', async () => {
  const { request, members } = await repeatable(
    'test',
    { sources: { shop: sampleOf('shopify').signer } },
    { type: 'a/b', payload: {} },
    5000,
  );
  expect(Object.fromEntries((await request()).headers)).toMatchObject({
    'x-shopify-webhook-id': members[0].id,
    'x-shopify-triggered-at': '1970-01-01T00:00:05.000Z',
  });
});

test("a secret function is asked for the tenant's secret, unless it is async", () => {
  const { make, draft } = sampleOf('stripe');
  const provider = make({ secret: ({ tenant }) => tenant && `whsec_${tenant}` });
  const signed = signWebhook(provider, { ...draft, tenant: 'acme' });
  expect(receive(make({ secret: 'whsec_acme' }), signed, Date.now()).events).toHaveLength(1);
  expect(() => signWebhook(provider, draft)).toThrow('give "tenant"');
  expect(() => signWebhook(make({ secret: () => Promise.reject(new Error()) }), draft)).toThrow('is async');
  expect(() => signWebhook(make(), { ...draft, tenant: 'acme' })).toThrow('needs a "secret" function');
});
