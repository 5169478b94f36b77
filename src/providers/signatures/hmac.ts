import { createHmac, timingSafeEqual } from 'node:crypto';

export type Hash = 'sha1' | 'sha256' | 'sha512';
export type Encoding = 'hex' | 'base64';

/** In parts, so that a large body is not copied to put a timestamp before it. */
export type Content = readonly (string | Uint8Array)[];

export function hmac(hash: Hash, encoding: Encoding, key: string | Uint8Array, content: Content): string {
  const mac = createHmac(hash, key);
  for (const part of content) if (part.length > 0) mac.update(part);
  return mac.digest(encoding);
}

/** Compares in constant time. A candidate of any length or alphabet is simply no match. */
export function matchesAny(expected: string, candidates: readonly string[]): boolean {
  const wanted = Buffer.from(expected);
  return candidates.some((candidate) => {
    const given = Buffer.from(candidate);
    return given.length === wanted.length && timingSafeEqual(given, wanted);
  });
}
