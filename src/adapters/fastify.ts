import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import type { HasSource } from '../consumer/parts.ts';
import { headersOf } from './headers.ts';
import { bodyOf, discardRest, type Parsed } from './stream-body.ts';
import { type AdapterOptions, type FetchHandler, type Params, targetOf } from './target.ts';

/** Takes an `object`, so that it fits every Fastify's `register`, whatever its server, logger and type provider. */
type FastifyPlugin = (fastify: object) => Promise<void>;

/** What the option `tenant` may read of Fastify's request, unless its parameter is annotated. */
interface RoutedRequest {
  readonly params: Params;
  readonly headers: IncomingHttpHeaders;
  readonly hostname: string;
  readonly url: string;
}

/** The parts of Fastify that we use. We never import it. */
interface Scope {
  removeAllContentTypeParsers(): void;
  addContentTypeParser(type: string, parse: (request: ScopeRequest, payload: Readable) => Promise<void>): void;
  all(path: string, handler: (request: ScopeRequest, reply: ScopeReply) => Promise<unknown>): void;
}

interface ScopeRequest extends Parsed {
  readonly raw: IncomingMessage;
  readonly method: string;
  readonly originalUrl: string;
  readonly protocol: string;
  readonly ip: string | undefined;
}

interface ScopeReply {
  readonly sent: boolean;
  code(status: number): this;
  headers(headers: object): this;
  header(name: string, value: string): this;
  send(body: Uint8Array): this;
}

const FIX =
  'In Fastify, a hook or plugin has read the request. Keep it off this route, or have its preParsing hook return a ' +
  'stream of the same bytes.';

/** A plugin that receives one source at its `prefix`. Other routes keep their parsers and their body limit. */
export function toFastifyPlugin<Source extends string>(
  hooks: HasSource<NoInfer<Source>>,
  source: Source,
): FastifyPlugin;
/** With the tenant from the route, as under the prefix `/webhooks/:tenant`. */
export function toFastifyPlugin<Source extends string, HostRequest = RoutedRequest>(
  hooks: HasSource<NoInfer<Source>>,
  source: Source,
  options: AdapterOptions<HostRequest>,
): FastifyPlugin;
/** Serves a Fetch handler, such as the dashboard, at its `prefix` and every path under it. */
export function toFastifyPlugin(handler: FetchHandler): FastifyPlugin;
export function toFastifyPlugin(target: unknown, source?: string, options?: unknown): FastifyPlugin {
  const serve = targetOf('toFastifyPlugin', target, source, options);
  /** What the application's `preParsing` hooks made of each request's stream. */
  const payloads = new WeakMap<ScopeRequest, Readable>();

  async function handle(request: ScopeRequest, reply: ScopeReply): Promise<unknown> {
    const { raw, method, originalUrl, protocol, ip } = request;
    const arrival = {
      method,
      url: originalUrl,
      secure: protocol === 'https',
      ip,
      headers: headersOf(raw.headers),
      body: bodyOf(payloads.get(request) ?? raw, request, FIX),
    };
    const { status, headers, cookies, body } = await serve(arrival, request);
    // A timeout in the application may have answered meanwhile.
    if (!reply.sent) {
      for (const cookie of cookies ?? []) reply.header('set-cookie', cookie);
      // As bytes, since Fastify changes the content type of a string.
      reply.code(status).headers(headers).send(Buffer.from(body));
    }
    discardRest(raw);
    return reply;
  }

  return async function hookonce(fastify) {
    const scope = fastify as Scope;
    // The stream is left unread, so that the source's own size limit applies, after its address checks.
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', async (request, payload) => void payloads.set(request, payload));
    scope.all('/', handle);
    if (typeof target === 'function') scope.all('/*', handle);
  };
}
