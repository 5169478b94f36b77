import { defineProvider, type ProviderFactory } from './define-provider.ts';
import type { Entity, Fields } from './outline.ts';

type RazorpayEvent = Fields & {
  readonly account_id: string;
  readonly event: string;
  readonly created_at: number;
  /** By kind: `payload.payment?.entity`. */
  readonly payload: { readonly [kind: string]: { readonly entity: Entity } | undefined };
};

/** Receives Razorpay's events. The id is not signed: use `once`. */
export const razorpay: ProviderFactory<RazorpayEvent, 'event'> = defineProvider({
  name: 'razorpay',
  secretHint: "the secret that you typed into the webhook's settings, which is not the API key's secret",
  wrongSecret: (secret) => /^rzp_(?:live|test)_/.test(secret) && "an API key's id",
  signature: { headers: { 'X-Razorpay-Signature': '{signature}' } },
  id: { header: 'X-Razorpay-Event-Id' },
  type: 'event',
  time: 'created_at',
  replyTimeoutMs: 5000,
  penalizesErrors: true,
});
