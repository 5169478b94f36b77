import { hashOfBody } from './body.ts';
import { defineProvider, type ProviderFactory } from './define-provider.ts';
import type { Entity, Fields } from './outline.ts';

type LemonSqueezyEvent = Fields & {
  readonly meta: Fields & { readonly event_name: string; readonly custom_data?: Fields };
  readonly data: Entity & { readonly type: string; readonly attributes: Fields };
};

/** Receives Lemon Squeezy's events. They have no id, so the body's hash stands in: use `once` for payments. */
export const lemonsqueezy: ProviderFactory<LemonSqueezyEvent> = defineProvider({
  name: 'lemonsqueezy',
  secretHint: 'the signing secret that you typed in under Settings > Webhooks',
  wrongSecret: (secret) => /^eyJ[\w-]+\.[\w-]+\./.test(secret) && 'an API key',
  signature: { headers: { 'X-Signature': '{signature}' } },
  id: hashOfBody,
  // X-Event-Name says the same, but is not signed.
  type: 'meta.event_name',
});
