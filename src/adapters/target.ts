import { validateHeaderValue } from 'node:http';
import { aFunction, checkOptions, invalidOption } from '../common/check.ts';
import { consoleLogger, errorFields } from '../common/log.ts';
import { Refusal } from '../common/refusal.ts';
import { partsOf, providerOf } from '../consumer/parts.ts';
import type { Reply } from '../receive/incoming.ts';
import { errorReply } from '../receive/replies.ts';
import { NEEDS_SECRET_FUNCTION } from '../receive/route-tenant.ts';
import { type Arrival, requestOf } from './fetch-request.ts';

export type FetchHandler = (request: Request) => Response | Promise<Response>;

export interface AdapterOptions<HostRequest> {
  /**
   * The tenant that the route names, for a source whose `secret` is a function. Anything but a string gets 500: the
   * type is wider only because frameworks' parameters are.
   */
  readonly tenant?: (request: HostRequest) => string | readonly string[] | undefined;
}

/** A route's parameters, by name. */
export type Params = Readonly<Record<string, string | undefined>>;

/** Never rejects. `request` is the host's own, for the option `tenant`. */
type Serve = (arrival: Arrival, request: unknown) => Promise<Outgoing>;

/** A whole reply. Cookies are apart, since they cannot be joined into one header. */
export interface Outgoing extends Omit<Reply, 'body'> {
  readonly body: string | Uint8Array;
  readonly cookies?: readonly string[];
}

/** What an adapter serves: a consumer's source, or a Fetch handler such as the dashboard. */
export function targetOf(adapter: string, target: unknown, source: unknown, options: unknown = {}): Serve {
  if (typeof target !== 'function') {
    // Straight to the code behind `handle`, without building Fetch objects. A wrong source throws here, at start-up.
    const parts = partsOf(adapter, target);
    const provider = providerOf(adapter, parts, source as string);
    checkOptions(adapter, options, { tenant: aFunction });
    const { tenant } = options as AdapterOptions<unknown>;
    if (!tenant) return (incoming) => parts.receiver.receive(source as string, incoming);
    if (!provider.secretFunction)
      throw invalidOption(adapter, `"tenant" cannot be used here. ${NEEDS_SECRET_FUNCTION}`);
    return (incoming, request) =>
      parts.receiver.receive(source as string, { ...incoming, routeTenant: () => tenant(request) });
  }
  return async (arrival) => {
    try {
      return await outgoingOf(await target(await requestOf(arrival)));
    } catch (error) {
      return failureOf(adapter, error);
    }
  };
}

/** Throws for what Fetch allows and HTTP does not, since an adapter would find out too late to reply. */
async function outgoingOf(response: Response): Promise<Outgoing> {
  if (!response?.status) throw new TypeError('It must return a Response that has a status.');
  for (const [name, value] of response.headers) validateHeaderValue(name, value);
  const { 'set-cookie': _, ...headers } = Object.fromEntries(response.headers);
  const body = new Uint8Array(await response.arrayBuffer());
  return { status: response.status, headers, cookies: response.headers.getSetCookie(), body };
}

/** A Fetch handler brings no logger, and the framework's may be off, so the cause goes to the console. */
function failureOf(adapter: string, error: unknown): Reply {
  if (!(error instanceof Refusal)) {
    consoleLogger.error({ adapter, ...errorFields(error) }, 'The Fetch handler failed.');
    return errorReply('internal_error');
  }
  const reply = errorReply(error.code);
  consoleLogger[reply.status >= 500 ? 'error' : 'warn']({ adapter, code: error.code, ...error.fields }, error.message);
  return reply;
}
