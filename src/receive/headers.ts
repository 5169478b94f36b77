import type { Provider } from '../providers/provider.ts';

// By pattern and not by list, since proxies and hosts add credentials under names of their own.
const SECRET_NAME =
  /auth|cookie|signature|hmac|secret|token|key|pass|credential|session|jwt|oidc|assertion|cert|principal|verify/;

// These repeat other headers, or the URL, whose query string may hold a secret. HTTP/2's `:path` is one.
const COPIES_THE_REQUEST = /^:|^(?:referer|forwarded)$|-(?:headers|url|uri|path|query)$/;

/**
 * The headers that are safe to store and to show to a handler. The provider knows its own better than the patterns do:
 * Twilio calls its event id a token.
 */
export function withoutSecrets(headers: Readonly<Record<string, string>>, provider: Provider): Record<string, string> {
  const isSafe = (name: string) => {
    if (provider.signatureHeaders.includes(name)) return false;
    return provider.eventHeaders.includes(name) || !(SECRET_NAME.test(name) || COPIES_THE_REQUEST.test(name));
  };
  const safe: Record<string, string> = {};
  for (const name of Object.keys(headers)) if (isSafe(name)) safe[name] = headers[name] as string;
  return safe;
}
