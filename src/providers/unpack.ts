import { Refusal } from '../common/refusal.ts';
import { DEFAULT_TENANT } from '../common/tenant.ts';
import { hashOfBody, isLarge, textOf } from './body.ts';
import { fieldOf, nameOf, type ParsedEvent, valueAt } from './field-source.ts';
import { eventIdOf, eventTimeOf, fullTypeOf } from './fields.ts';
import { parseExactJson } from './json.ts';
import { payloadTenantOf } from './payload-tenant.ts';
import type { Contents, Delivery, Description, UnpackedEvent, VerifiedBody } from './provider.ts';
import type { Source } from './source.ts';

const ADVICE = 'Send whole events, as the provider does.';

export function parseBody({ quirks }: Source['definition'], body: Uint8Array): unknown {
  return quirks?.parse ? quirks.parse(textOf(body)) : parseExactJson(body);
}

export function unpack(
  source: Source,
  body: VerifiedBody,
  headers: Delivery['headers'],
  routeTenant: string,
): Contents {
  const { handshake, batch } = source.definition;
  const payload = body.parsed();
  const reply = handshake?.(Object(payload));
  if (reply) return { kind: 'handshake', reply };
  if (!batch)
    return { kind: 'events', events: [unpackOne(source, { headers, body: body.bytes, payload }, routeTenant)] };

  const members = batch(Object(payload));
  if (!Array.isArray(members)) throw new Refusal('invalid_body', `The body has no list of events. ${ADVICE}`);
  const events = new Map<string, UnpackedEvent>();
  for (const member of members) {
    // Written from what was parsed, and not cut from the text, so that what is stored is what Adyen's check saw.
    const event = unpackOne(
      source,
      { headers, body: Buffer.from(JSON.stringify(member)), payload: member },
      routeTenant,
    );
    // No tenant holds a control character.
    const identity = `${event.tenant}\n${event.description.id}`;
    if (!events.has(identity)) events.set(identity, event);
  }
  return { kind: 'events', events: [...events.values()] };
}

function unpackOne(source: Source, event: ParsedEvent, routeTenant: string): UnpackedEvent {
  const { description, problem } = describe(source, event);
  const tenant = source.settings.tenant ? payloadTenantOf(source, event) : routeTenant;
  if (routeTenant !== DEFAULT_TENANT && tenant !== routeTenant) {
    // Any other reply would tell the holder of one signed request which tenants exist.
    const mismatch = 'The signature is genuine, but the option "tenant" does not give the tenant that the route names.';
    const advice = 'Unless this is a copied request, correct the address that the provider calls, or the option.';
    throw new Refusal('invalid_signature', `${mismatch} ${advice}`, { payloadTenant: tenant || null });
  }
  return { headers: event.headers, body: event.body, tenant, description, problem };
}

export function earlierIdsOf({ definition }: Source, { headers, body }: Delivery): string[] {
  const event = { headers, body, payload: parseBody(definition, body) };
  return Object.values(definition.quirks?.earlierIdRules ?? {}).flatMap(
    (rule) => eventIdOf(valueAt(rule, event)) ?? [],
  );
}

export function describe(
  { definition, settings }: Source,
  event: ParsedEvent,
): Pick<UnpackedEvent, 'description' | 'problem'> {
  const { body, payload } = event;
  const id = eventIdOf(valueAt(definition.id, event));
  const type = fullTypeOf(valueAt(definition.type, event), valueAt(definition.action, event));

  const lacks = id === undefined ? 'id' : type === undefined ? 'type' : undefined;
  const problem = lacks && `The event has no ${nameOf(definition[lacks], lacks)}.`;
  // To refuse one member of a batch would hold up the others for good, and to leave it out would lose it.
  if (problem && !definition.batch) {
    throw new Refusal(lacks === 'id' ? 'missing_id' : 'invalid_body', `${problem} ${ADVICE}`);
  }

  const modeField = settings.livemode !== undefined && definition.quirks?.livemodeField;
  const description = {
    id: id ?? hashOfBody(event),
    type: type ?? 'unreadable',
    time: eventTimeOf(valueAt(definition.time, event)),
    otherMode: modeField ? fieldOf(payload, modeField) === !settings.livemode : false,
    payload: isLarge(body) ? undefined : payload,
  };
  if (isLarge(body)) parseAtEachRead(description, definition, body);
  return { description, problem };
}

/** Makes `payload` a getter. A function of its own, so that the getter's scope holds no parse. */
function parseAtEachRead(description: Description, definition: Source['definition'], body: Uint8Array): void {
  Object.defineProperty(description, 'payload', { get: () => parseBody(definition, body) });
}
