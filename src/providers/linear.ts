import { Refusal } from '../common/refusal.ts';
import { defineProvider, type ProviderFactory } from './define-provider.ts';
import { fieldOf } from './field-source.ts';
import type { Entity, Fields } from './outline.ts';
import { schemeOf } from './signatures/format.ts';
import type { Scheme } from './signatures/scheme.ts';

type LinearEvent = Fields & {
  readonly type: string;
  readonly action: string;
  readonly createdAt: string;
  readonly organizationId: string;
  readonly data: Entity;
};

const bodyOnly = schemeOf({ headers: { 'Linear-Signature': '{signature}' } });

/** The time of sending is inside the body. */
const signature: Scheme = {
  ...bodyOnly,
  verify(claim, secrets) {
    if (!bodyOnly.verify(claim, secrets).genuine) return { genuine: false };
    const sentMs = fieldOf(claim.body.parsed(), 'webhookTimestamp');
    if (typeof sentMs === 'number') return { genuine: true, signedAt: Math.floor(sentMs / 1000) };
    throw new Refusal('invalid_body', 'The event has no "webhookTimestamp". Send whole events, as Linear does.');
  },
};

/** Receives Linear's events. The action is part of the type: `Issue.create`. The id is not signed: use `once`. */
export const linear: ProviderFactory<LinearEvent> = defineProvider({
  name: 'linear',
  secretHint: "the signing secret on the webhook's page, under Settings > API in Linear",
  wrongSecret: (secret) => /^lin_(?:api|oauth)_/.test(secret) && 'an API key',
  signature,
  // `webhookId` names the subscription, and is the same for all events.
  id: { header: 'Linear-Delivery' },
  type: 'type',
  action: 'action',
  time: 'createdAt',
  replyTimeoutMs: 5000,
  penalizesErrors: true,
  quirks: { write: (event, nowMs) => JSON.stringify({ ...event, webhookTimestamp: nowMs }) },
});
