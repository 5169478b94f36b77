import express from 'express';
import Fastify from 'fastify';
import { expect, test } from 'vitest';
import { toFastifyPlugin } from '../../src/adapters/fastify.ts';
import { toLambdaHandler } from '../../src/adapters/lambda.ts';
import { toNodeHandler } from '../../src/adapters/node.ts';
import { slack } from '../../src/providers/index.ts';
import { consumer, fail } from '../support/app.ts';
import { read } from '../support/stripe.ts';
import { eventV2, invoke, listen } from './support.ts';

/** Slack's URL check gets 200 if its signature is good, and needs no database. */
const appWith = (secret) =>
  consumer({ db: { connections: 1, transaction: fail }, sources: { slack: slack({ secret }) } });

function checkUnder(secret) {
  const payload = { type: 'url_verification', challenge: 'hello' };
  return { method: 'POST', ...slack({ secret }).sign({ payload }, Date.now()) };
}

const overHttp = (origin) => (tenant, init) => read(fetch(`${origin}/hooks/${tenant}`, init));

/** Each serves a route with a parameter `name`, and gives `pick` its parameters. */
const HOSTS = {
  async Express(hooks, pick) {
    const handler = toNodeHandler(hooks, 'slack', { tenant: (request) => pick(request.params) });
    return overHttp(await listen(express().post('/hooks/:name', handler)));
  },
  async Fastify(hooks, pick) {
    const plugin = toFastifyPlugin(hooks, 'slack', { tenant: (request) => pick(request.params) });
    return overHttp(await listen(Fastify().register(plugin, { prefix: '/hooks/:name' })));
  },
  async Lambda(hooks, pick) {
    const handler = toLambdaHandler(hooks, 'slack', { tenant: (event) => pick(event.pathParameters) });
    return (name, init) =>
      read(invoke(handler, { ...eventV2('https://example.com/', init), pathParameters: { name } }));
  },
};

test.each(Object.keys(HOSTS))(
  "%s asks for the secret of the route's tenant, and never falls back to none",
  async (host) => {
    const app = appWith(async ({ tenant }) => `of ${tenant}`);
    let pick = ({ name }) => name;
    const send = await HOSTS[host](app.hooks, (params) => pick(params));
    expect(await send('acme', checkUnder('of acme'))).toMatchObject({ status: 200, body: { challenge: 'hello' } });
    expect((await send('beta', checkUnder('of acme'))).status).toBe(400);

    for (const [faulty, cause] of [
      [({ misspelt }) => misspelt, /gave undefined/],
      [() => fail('no such parameter'), /threw.*no such parameter/],
      [async () => fail(), /cannot be async/],
    ]) {
      pick = faulty;
      expect(await send('acme', checkUnder('of undefined'))).toMatchObject({
        status: 500,
        body: { error: 'invalid_tenant' },
      });
      expect(JSON.stringify(app.logs.at(-1))).toMatch(cause);
    }
  },
);

test.each([toNodeHandler, toFastifyPlugin, toLambdaHandler])('%o refuses a faulty option at set-up', (adapter) => {
  const tenant = () => 'acme';
  expect(() => adapter(appWith('fixed').hooks, 'slack', { tenant })).toThrow('option "secret" a function');
  const { hooks } = appWith(() => 'own');
  expect(() => adapter(hooks, 'slack', { tenant: 'acme' })).toThrow('"tenant" must be a function');
  expect(() => adapter(hooks, 'slack', { tennant: tenant })).toThrow('no option "tennant"');
});
