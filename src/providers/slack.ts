import { hashOfBody } from './body.ts';
import { defineProvider, type ProviderFactory } from './define-provider.ts';
import { fieldOf } from './field-source.ts';
import type { Fields } from './outline.ts';

/** `app_rate_limited` is the one type that has only the first two of these. */
type SlackEnvelope = Fields & {
  readonly team_id: string;
  readonly api_app_id: string;
  readonly event_id: string;
  readonly event_time: number;
  readonly event: Fields & { readonly type: string };
};

/** Receives Slack's Events API, and answers its URL check. The type is the inner event's: `app_mention`. */
export const slack: ProviderFactory<SlackEnvelope> = defineProvider({
  name: 'slack',
  secretHint: "the app's signing secret, from Basic Information > App Credentials",
  wrongSecret: (secret) => /^(?:xox[a-z]|xapp)[-.]/.test(secret) && 'an access token',
  signature: {
    headers: { 'X-Slack-Signature': 'v0={signature}', 'X-Slack-Request-Timestamp': '{timestamp}' },
    signs: 'v0:{timestamp}:{body}',
  },
  id: (event) =>
    fieldOf(event.payload, 'type') === 'app_rate_limited' ? hashOfBody(event) : fieldOf(event.payload, 'event_id'),
  type: 'event.type|type',
  time: 'event_time',
  handshake: ({ type, challenge }) =>
    type === 'url_verification' && typeof challenge === 'string'
      ? { contentType: 'application/json', body: JSON.stringify({ challenge }) }
      : undefined,
  replyTimeoutMs: 3000,
  penalizesErrors: true,
  quirks: { precedes: (first, second) => finerTimeOf(first.payload) < finerTimeOf(second.payload) },
});

/** `event_time` is in whole seconds. */
function finerTimeOf(payload: unknown): number {
  const time = fieldOf(payload, 'event.event_ts');
  return typeof time === 'string' ? Number.parseFloat(time) : Number.NaN;
}
