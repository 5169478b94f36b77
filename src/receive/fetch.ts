import { checkValue, type Rule } from '../common/check.ts';
import { chunksOf, type Incoming, type Reply } from './incoming.ts';

const FIX = 'Pass the Request to hooks.handle before anything calls its json() or text(), or pass a clone().';
const HONO_FIX = 'In Hono, add the webhook route before any middleware or validator that reads the body.';

const aRequest: Rule = {
  test: (value) => typeof Object(value).headers?.get === 'function',
  expected:
    'a Fetch Request (in Hono, c.req.raw; for node:http, Express and Next.js pages, use toNodeHandler from hookonce/node)',
};

export function incomingOf(request: Request, options: unknown): Incoming {
  checkValue('handle', 'request', request, aRequest);
  // Frameworks pass their own context here, or an address that may be null, so nothing else is refused.
  const { ip, tenant } = Object(options);
  const consumed = request.bodyUsed || request.body?.locked;
  return {
    method: request.method,
    url: request.url,
    ip: typeof ip === 'string' ? ip : undefined,
    routeTenant: tenant === undefined ? undefined : () => tenant,
    headers: Object.fromEntries(request.headers),
    body: consumed ? { consumed: fixFor(request) } : chunksOf(request.body ?? []),
  };
}

/** Next.js marks its requests. Hono's are plain ones. */
function fixFor(request: Request): string {
  return 'nextUrl' in request ? FIX : `${FIX} ${HONO_FIX}`;
}

export function responseOf({ status, headers, body }: Reply): Response {
  return new Response(body, { status, headers });
}
