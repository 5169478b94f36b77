import { checkValue, type Rule } from '../common/check.ts';
import type { Incoming, Reply } from './incoming.ts';

const CONSUMED = 'Pass the Request to hooks.handle before anything calls its json() or text(), or pass a clone().';

const aRequest: Rule = {
  test: (value) => typeof Object(value).headers?.get === 'function',
  expected: 'a Fetch Request (for node:http and Express, use toNodeHandler from hookonce/node)',
};

export function incomingOf(request: Request): Incoming {
  checkValue('handle', 'request', request, aRequest);
  const consumed = request.bodyUsed || request.body?.locked;
  return {
    method: request.method,
    headers: Object.fromEntries(request.headers),
    body: consumed ? { consumed: CONSUMED } : (request.body ?? []),
  };
}

export function responseOf({ status, headers, body }: Reply): Response {
  return new Response(body, { status, headers });
}
