import { createHmac, timingSafeEqual } from 'node:crypto';
import { Refusal } from '../common/refusal.ts';

export function hmacSha256Hex(key: string, ...parts: (string | Uint8Array)[]): string {
  const hmac = createHmac('sha256', key);
  for (const part of parts) hmac.update(part);
  return hmac.digest('hex');
}

/** Compares in constant time. A candidate of any length or alphabet is simply no match. */
export function matchesAny(expected: string, candidates: readonly string[]): boolean {
  const wanted = Buffer.from(expected);
  return candidates.some((candidate) => {
    const given = Buffer.from(candidate);
    return given.length === wanted.length && timingSafeEqual(given, wanted);
  });
}

/** The values that a header of the form `a=1,b=2,b=3` gives to `name`. */
export function valuesOf(header: string, name: string): string[] {
  const start = `${name}=`;
  return header
    .split(',')
    .map((pair) => pair.trim())
    .filter((pair) => pair.startsWith(start))
    .map((pair) => pair.slice(start.length));
}

/** The signed time is in whole seconds, so the clock is read in whole seconds too. */
export function checkFreshness(signedAtSeconds: number, nowMs: number, toleranceMs: number): void {
  const skewMs = (Math.floor(nowMs / 1000) - signedAtSeconds) * 1000;
  if (Math.abs(skewMs) <= toleranceMs) return;
  throw new Refusal(
    'stale_timestamp',
    `The signature is genuine, but its timestamp is ${Math.abs(skewMs) / 1000} s in the ${skewMs > 0 ? 'past' : 'future'}. ` +
      "Unless this is a replayed request, correct this machine's clock or raise toleranceMs.",
    { skewMs, toleranceMs },
  );
}
