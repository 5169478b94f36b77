import { hashOfBody } from './body.ts';
import { defineProvider, type ProviderFactory } from './define-provider.ts';
import type { Fields } from './outline.ts';

type PaystackEvent = Fields & {
  readonly event: string;
  readonly data: Fields & { readonly id?: number | string; readonly reference?: string };
};

/** Receives Paystack's events. They have no id, so the body's hash stands in: use `once` for payments. */
export const paystack: ProviderFactory<PaystackEvent, 'event'> = defineProvider({
  name: 'paystack',
  secretHint: 'the secret key (sk_…), from Settings > API Keys & Webhooks',
  wrongSecret: (secret) => secret.startsWith('pk_') && 'the public key',
  signature: { headers: { 'X-Paystack-Signature': '{signature}' }, algorithm: 'hmac-sha512-hex' },
  id: hashOfBody,
  type: 'event',
  replyTimeoutMs: 30_000,
});
