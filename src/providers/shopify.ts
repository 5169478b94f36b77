import { defineProvider, type ProviderFactory } from './define-provider.ts';
import type { Fields } from './outline.ts';

type ShopifyResource = Fields & {
  /** A string when it is past 2^53. Some topics have none. */
  readonly id?: number | string;
};

/** Shopify Events has the same headers as webhooks, without the `X-`. */
const named = (name: string) => `X-Shopify-${name}|Shopify-${name}`;

/** Receives Shopify's webhooks (`orders/paid`) and Events (`Product.update`). Only the body is signed: use `once`. */
export const shopify: ProviderFactory<ShopifyResource> = defineProvider({
  name: 'shopify',
  secretHint:
    "the app's client secret or, for a webhook made in a store's admin, the key under Notifications > Webhooks",
  wrongSecret: (secret) => /^shp(?:at|ca|pa|ua)_/.test(secret) && 'an access token',
  signature: { headers: { [named('Hmac-Sha256')]: '{signature}' }, algorithm: 'hmac-sha256-base64' },
  // The Event-Id is shared by all topics that one action touches.
  id: { header: named('Webhook-Id') },
  type: { header: named('Topic') },
  action: { header: 'Shopify-Action' },
  time: { header: named('Triggered-At') },
  // App review tests for this status.
  replyTimeoutMs: 5000,
  penalizesErrors: true,
  quirks: { badSignatureStatus: 401 },
});
