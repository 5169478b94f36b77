/// <reference types="node" preserve="true" />
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { HasSource } from '../consumer/parts.ts';
import type { Arrival } from './fetch-request.ts';
import { headersOf } from './headers.ts';
import { bodyOf, discardRest, type Parsed } from './stream-body.ts';
import { type AdapterOptions, type FetchHandler, type Params, targetOf } from './target.ts';

type NodeHandler = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

/** What Express adds. `originalUrl` keeps a router's prefix; `ip` and `protocol` heed its "trust proxy". */
interface Additions extends Parsed {
  readonly app?: unknown;
  readonly originalUrl?: string;
  readonly ip?: string;
  readonly protocol?: string;
}

const FIXES = {
  // A request does not show whether NestJS is running on its Express.
  express:
    'In Express, mount the webhook route before express.json() and express.urlencoded(). ' +
    'In NestJS, mount it with app.use(path, handler), or create the app with { rawBody: true }.',
  next: 'In this Next.js API route, add `export const config = { api: { bodyParser: false } }`.',
  other:
    'In Fastify, and NestJS on Fastify, register toFastifyPlugin from hookonce/fastify instead. ' +
    'Elsewhere, call the handler before any body parser, or keep the bytes in request.rawBody.',
};

/**
 * A request handler for `node:http`, Express, NestJS and Next.js API routes. It reads the body itself, or takes the bytes
 * that a parser left in `body` or `rawBody`. It always replies, and its promise never rejects.
 */
export function toNodeHandler<Source extends string>(hooks: HasSource<NoInfer<Source>>, source: Source): NodeHandler;
/** With the tenant from the route. `params` is Express's; annotate `request` to have another framework's type. */
export function toNodeHandler<
  Source extends string,
  HostRequest extends IncomingMessage = IncomingMessage & { readonly params: Params },
>(hooks: HasSource<NoInfer<Source>>, source: Source, options: AdapterOptions<HostRequest>): NodeHandler;
/** Serves a Fetch handler, such as the dashboard, from `node:http` or Express. */
export function toNodeHandler(handler: FetchHandler): NodeHandler;
export function toNodeHandler(target: unknown, source?: string, options?: unknown): NodeHandler {
  const serve = targetOf('toNodeHandler', target, source, options);
  return async (request, response) => {
    const { status, headers, cookies = [], body } = await serve(arrivalOf(request), request);
    // A timeout in the application may have answered meanwhile.
    if (!response.headersSent) {
      // Without writeHead, Node adds the length, and knows which replies must have none.
      response.statusCode = status;
      for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
      for (const cookie of cookies) response.appendHeader('set-cookie', cookie);
      response.end(body);
    }
    discardRest(request);
  };
}

function arrivalOf(request: IncomingMessage & Additions): Arrival {
  return {
    method: request.method ?? '',
    url: request.originalUrl ?? request.url,
    secure: request.protocol === 'https' || 'encrypted' in Object(request.socket),
    ip: request.ip ?? request.socket?.remoteAddress,
    headers: headersOf(request.headers),
    body: bodyOf(request, request, fixFor(request)),
  };
}

function fixFor(request: Additions): string {
  // Next.js comes first, since it can run inside Express.
  if (Symbol.for('NextInternalRequestMeta') in request) return FIXES.next;
  return request.app ? FIXES.express : FIXES.other;
}
