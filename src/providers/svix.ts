import { defineProvider } from './define-provider.ts';
import type { ProviderDefinition } from './definition.ts';
import { standardSigning } from './signatures/standard.ts';
import { STANDARD_PAYLOAD, type standardWebhooks } from './standard-webhooks.ts';

/** Svix disables an endpoint after five days of failure. */
export const SVIX_DELIVERY: Pick<ProviderDefinition, 'replyTimeoutMs' | 'penalizesErrors'> = {
  replyTimeoutMs: 15_000,
  penalizesErrors: true,
};

/** Receives any service that sends through Svix. */
export const svix: typeof standardWebhooks = defineProvider({
  name: 'svix',
  secretHint: "the signing secret (whsec_…) or public key (whpk_…, with that prefix) on the endpoint's page",
  ...standardSigning('svix'),
  ...STANDARD_PAYLOAD,
  ...SVIX_DELIVERY,
});
