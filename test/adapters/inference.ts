// Compiled, never run.
import type {
  APIGatewayProxyEventV2,
  APIGatewayProxyHandler,
  APIGatewayProxyHandlerV2,
  LambdaFunctionURLHandler,
} from 'aws-lambda';
import express, { type Request as ExpressRequest } from 'express';
import Fastify, { type FastifyRequest } from 'fastify';
import { createConsumer } from 'hookonce';
import { toFastifyPlugin } from 'hookonce/fastify';
import { toLambdaHandler } from 'hookonce/lambda';
import { toNodeHandler } from 'hookonce/node';
import { stripe } from 'hookonce/providers';
import { Pool } from 'pg';

const hooks = createConsumer({ db: new Pool(), sources: { stripe: stripe({ secret: '' }) } });
const page = (request: Request) => new Response(request.url);

Fastify().register(toFastifyPlugin(hooks, 'stripe'), { prefix: '/webhooks' });
Fastify({ http2: true }).register(toFastifyPlugin(page), { prefix: '/admin' });

toLambdaHandler(hooks, 'stripe') satisfies APIGatewayProxyHandler;
toLambdaHandler(hooks, 'stripe') satisfies APIGatewayProxyHandlerV2;
toLambdaHandler(page) satisfies LambdaFunctionURLHandler;

// @ts-expect-error: there is no such source
toFastifyPlugin(hooks, 'paddle');
// @ts-expect-error: there is no such source
toLambdaHandler(hooks, 'paddle');
// @ts-expect-error: a consumer needs a source
toLambdaHandler(hooks);

express().post('/:tenant', toNodeHandler(hooks, 'stripe', { tenant: (request) => request.params.tenant }));
express().post(
  '/:tenant',
  toNodeHandler(hooks, 'stripe', { tenant: (request: ExpressRequest) => request.params.tenant }),
);
toNodeHandler(hooks, 'stripe', { tenant: (request) => request.headers.host?.split('.')[0] });
toFastifyPlugin(hooks, 'stripe', { tenant: (request) => request.params.tenant });
toFastifyPlugin(hooks, 'stripe', {
  tenant: (request: FastifyRequest<{ Params: { shop: string } }>) => request.params.shop,
});
toLambdaHandler(hooks, 'stripe', { tenant: (event) => event.pathParameters?.tenant }) satisfies APIGatewayProxyHandler;
toLambdaHandler(hooks, 'stripe', { tenant: (event: APIGatewayProxyEventV2) => event.rawPath.slice(1) });
// @ts-expect-error: an adapter takes a function
toNodeHandler(hooks, 'stripe', { tenant: 'acme' });
