import { defineProvider, type ProviderFactory } from './define-provider.ts';
import { fieldOf } from './field-source.ts';
import { eventTypeOf } from './fields.ts';
import { isJson, parseForm, writeForm } from './form.ts';
import { parseExactJson } from './json.ts';
import type { Fields } from './outline.ts';
import { twilioRequest } from './signatures/twilio-request.ts';

/** A form's values are strings, or lists of them where a field is repeated. */
type TwilioFields = Fields & {
  readonly AccountSid?: string;
  readonly MessageSid?: string;
  readonly CallSid?: string;
  readonly From?: string;
  readonly To?: string;
  readonly Body?: string;
};

/** Twilio's products share no field for the type. The most specific comes first: a recording names its call too. */
const TYPE_FIELDS = [
  ['', 'EventType'],
  ['transcription.', 'TranscriptionStatus'],
  ['recording.', 'RecordingStatus'],
  ['message.', 'MessageStatus|SmsStatus'],
  ['call.', 'CallStatus'],
] as const;

/**
 * Receives Twilio's callbacks, such as `message.delivered`, and answers with empty TwiML. Twilio signs the address, so
 * set `url`. The id is not signed: use `once`.
 */
export const twilio: ProviderFactory<TwilioFields> = defineProvider({
  name: 'twilio',
  secretHint: "the account's auth token, from Twilio's Console, or the secret of the webhook's shared key",
  wrongSecret: (secret) => /^(?:AC|SK)[0-9a-f]{32}$/.test(secret) && "an account's or API key's SID",
  signature: twilioRequest,
  id: { header: 'I-Twilio-Idempotency-Token' },
  type: ({ payload }) => typeOf(payload),
  retries: false,
  // For an incoming message or call, anything but TwiML is an error.
  acknowledgement: { contentType: 'text/xml', body: '<Response/>' },
  replyTimeoutMs: 15_000,
  quirks: { parse: (text) => (isJson(text) ? parseExactJson(text) : parseForm(text)), write: writeForm },
});

function typeOf(payload: unknown): string {
  for (const [prefix, field] of TYPE_FIELDS) {
    const value = eventTypeOf(fieldOf(payload, field));
    if (value) return prefix + value;
  }
  return 'callback';
}
