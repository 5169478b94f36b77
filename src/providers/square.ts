import { defineProvider, type ProviderFactory } from './define-provider.ts';
import type { Entity, Fields } from './outline.ts';

type SquareEvent = Fields & {
  readonly merchant_id: string;
  readonly type: string;
  readonly event_id: string;
  readonly created_at: string;
  readonly data: Entity & { readonly type: string; readonly object?: Fields };
};

/** Receives Square's events. Square signs the address, so set `url` to the subscription's notification URL. */
export const square: ProviderFactory<SquareEvent, 'type'> = defineProvider({
  name: 'square',
  secretHint: "the subscription's signature key, from Webhooks in Square's Developer Console",
  wrongSecret: (secret) => /^(?:EAAA.{40}|(?:sandbox-)?sq0[a-z]{3}-)/.test(secret) && 'an API credential',
  signature: {
    headers: { 'X-Square-HmacSha256-Signature': '{signature}' },
    signs: '{url}{body}',
    algorithm: 'hmac-sha256-base64',
  },
  id: 'event_id',
  type: 'type',
  time: 'created_at',
  replyTimeoutMs: 10_000,
  penalizesErrors: true,
});
