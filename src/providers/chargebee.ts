import { defineProvider, type ProviderFactory } from './define-provider.ts';
import type { Entity } from './outline.ts';
import { basicAuth } from './signatures/basic-auth.ts';

type ChargebeeEvent = Entity & {
  readonly event_type: string;
  readonly occurred_at: number;
  /** By kind: `content.subscription?.id`. */
  readonly content: { readonly [kind: string]: Entity | undefined };
};

/** Receives Chargebee's events. The secret is the webhook's Basic credentials: `'user:password'`. */
export const chargebee: ProviderFactory<ChargebeeEvent, 'event_type'> = defineProvider({
  name: 'chargebee',
  secretHint: "user:password, as typed into the webhook's basic authentication settings",
  // The second catches a template whose variables are not set, which anyone could guess.
  wrongSecret: (secret) =>
    /^[^:]*:./.test(secret) ? secret.endsWith(':undefined') && 'missing its password' : 'not a user and a password',
  signature: basicAuth,
  id: 'id',
  type: 'event_type',
  time: 'occurred_at',
});
