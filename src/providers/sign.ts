import { randomUUID } from 'node:crypto';
import { invalidOption, isRecord } from '../common/check.ts';
import type { FullDefinition } from './definition.ts';
import { fieldOf, headersAt } from './field-source.ts';
import type { Draft, SignedRequest } from './provider.ts';
import { publicUrlOf } from './public-url.ts';
import { usableSecrets } from './secrets.ts';
import type { Source } from './source.ts';

export function sign(source: Source, draft: Draft, nowMs: number): SignedRequest {
  const { definition, scheme, settings } = source;
  const { id = randomUUID(), url: target = settings.url } = draft;
  const url = publicUrlOf(settings.url, target);
  if (scheme.signsUrl && !url) throw invalidOption(definition.name, 'the address is signed, so signing needs a "url".');

  const body = bodyOf(definition, draft.payload, nowMs);
  const signed = scheme.sign({ id, url, body, seconds: Math.floor(nowMs / 1000) }, usableSecrets(source)[0]);
  return {
    url: target && (signed.retarget?.(target) ?? target),
    headers: { 'content-type': 'application/json', ...eventHeaders(definition, draft, id, nowMs), ...signed.headers },
    body: signed.body ?? body,
  };
}

function bodyOf({ batch, quirks }: FullDefinition, payload: unknown, nowMs: number): string {
  if (typeof payload === 'string') return payload;
  const isOneEvent = isRecord(payload) && !Array.isArray(batch?.(payload));
  return isOneEvent && quirks?.write ? quirks.write(payload, nowMs) : JSON.stringify(payload);
}

function eventHeaders(definition: FullDefinition, draft: Draft, id: string, nowMs: number): Record<string, string> {
  const values = { id, type: typeWithoutAction(definition, draft), time: new Date(nowMs).toISOString() };
  const headers: Record<string, string> = {};
  for (const fact of ['id', 'type', 'time'] as const) {
    const [name] = headersAt(definition[fact]);
    const value = values[fact];
    if (name === undefined) continue;
    if (!value) throw invalidOption(definition.name, `a header carries the ${fact}, so signing needs a "${fact}".`);
    headers[name] = value;
  }
  return headers;
}

/** GitHub's header says `issues` where the type is `issues.opened`, since its payload says the rest. */
function typeWithoutAction({ action }: FullDefinition, { type, payload }: Draft): string | undefined {
  if (typeof action !== 'string') return type;
  return typeof payload === 'string' || fieldOf(payload, action) ? type?.split('.')[0] : type;
}
