import { defineProvider } from './define-provider.ts';
import { standardSigning } from './signatures/standard.ts';
import { STANDARD_PAYLOAD, type standardWebhooks } from './standard-webhooks.ts';

/** Receives any service that sends through Svix. */
export const svix: typeof standardWebhooks = defineProvider({
  name: 'svix',
  secretHint: "the signing secret (whsec_…) or public key (whpk_…, with that prefix) on the endpoint's page",
  ...standardSigning('svix'),
  ...STANDARD_PAYLOAD,
});
