import { defineProvider, type ProviderFactory } from './define-provider.ts';
import type { ProviderDefinition } from './definition.ts';
import { fieldOf } from './field-source.ts';
import { eventTypeOf } from './fields.ts';
import type { Entity, Fields } from './outline.ts';
import { standardSigning } from './signatures/standard.ts';

/** The specification recommends this shape. A sender is free to use another. */
type StandardEvent = Fields & {
  readonly type: string;
  readonly data: Entity<string | number>;
};

/** The id is in a signed header, so an event is worth keeping even if its payload does not say what it is. */
export const STANDARD_PAYLOAD: Pick<ProviderDefinition, 'type' | 'time'> = {
  type: ({ payload }) => eventTypeOf(fieldOf(payload, 'type|event_type|eventType')) ?? 'untyped',
  time: 'timestamp',
};

/** Receives any sender of Standard Webhooks, signed with a secret (`whsec_…`) or an Ed25519 key (`whpk_…`). */
export const standardWebhooks: ProviderFactory<StandardEvent, 'type'> = defineProvider({
  name: 'standardWebhooks',
  secretHint: "the endpoint's signing secret (whsec_…) or public key (whpk_…, with that prefix)",
  ...standardSigning('webhook'),
  ...STANDARD_PAYLOAD,
});
