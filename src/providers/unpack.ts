import { Refusal } from '../common/refusal.ts';
import { hashOfBody, isLarge, textOf } from './body.ts';
import { fieldOf, nameOf, type ParsedEvent, valueAt } from './field-source.ts';
import { eventIdOf, eventTimeOf, eventTypeOf } from './fields.ts';
import { parseExactJson } from './json.ts';
import type { Contents, Delivery, Description, UnpackedEvent, VerifiedBody } from './provider.ts';
import type { Source } from './source.ts';

const ADVICE = 'Send whole events, as the provider does.';

export function parseBody({ quirks }: Source['definition'], body: Uint8Array): unknown {
  return quirks?.parse ? quirks.parse(textOf(body)) : parseExactJson(body);
}

export function unpack(source: Source, body: VerifiedBody, headers: Delivery['headers']): Contents {
  const { handshake, batch } = source.definition;
  const payload = body.parsed();
  const reply = handshake?.(Object(payload));
  if (reply) return { kind: 'handshake', reply };
  if (!batch) return { kind: 'events', events: [describe(source, { headers, body: body.bytes, payload })] };

  const members = batch(Object(payload));
  if (!Array.isArray(members)) throw new Refusal('invalid_body', `The body has no list of events. ${ADVICE}`);
  const events = new Map<string, UnpackedEvent>();
  for (const member of members) {
    // Written from what was parsed, and not cut from the text, so that what is stored is what Adyen's check saw.
    const event = describe(source, { headers, body: Buffer.from(JSON.stringify(member)), payload: member });
    if (!events.has(event.description.id)) events.set(event.description.id, event);
  }
  return { kind: 'events', events: [...events.values()] };
}

export function describe({ definition, settings }: Source, event: ParsedEvent): UnpackedEvent {
  const { headers, body, payload } = event;
  const id = eventIdOf(valueAt(definition.id, event));
  const type = eventTypeOf(valueAt(definition.type, event));
  const action = eventTypeOf(valueAt(definition.action, event));

  const lacks = id === undefined ? 'id' : type === undefined ? 'type' : undefined;
  const problem = lacks && `The event has no ${nameOf(definition[lacks], lacks)}.`;
  // To refuse one member of a batch would hold up the others for good, and to leave it out would lose it.
  if (problem && !definition.batch) {
    throw new Refusal(lacks === 'id' ? 'missing_id' : 'invalid_body', `${problem} ${ADVICE}`);
  }

  const modeField = settings.livemode !== undefined && definition.quirks?.livemodeField;
  const description = {
    id: id ?? hashOfBody(event),
    type: type === undefined ? 'unreadable' : action === undefined ? type : `${type}.${action}`,
    time: eventTimeOf(valueAt(definition.time, event)),
    otherMode: modeField ? fieldOf(payload, modeField) === !settings.livemode : false,
    payload: isLarge(body) ? undefined : payload,
  };
  if (isLarge(body)) parseAtEachRead(description, definition, body);
  return { headers, body, description, problem };
}

/** Makes `payload` a getter. A function of its own, so that the getter's scope holds no parse. */
function parseAtEachRead(description: Description, definition: Source['definition'], body: Uint8Array): void {
  Object.defineProperty(description, 'payload', { get: () => parseBody(definition, body) });
}
