import { isRecord } from '../common/check.ts';
import type { Delivery } from './provider.ts';

/** An event whose signature is good. Its payload is parsed, but nothing has checked its shape. */
export interface ParsedEvent<Payload = unknown> extends Delivery {
  readonly payload: Payload;
}

/**
 * Where a fact about an event is: at a path in the payload (`'data.id'`), in a header, or wherever a function finds it.
 * `'a|b'` tries one path, or header, and then the other.
 */
export type Place<Payload = unknown> =
  string | { readonly header: string } | ((event: ParsedEvent<Payload>) => unknown);

export function valueAt(place: Place | undefined, event: ParsedEvent): unknown {
  if (typeof place === 'function') return place(event);
  if (typeof place === 'string') return fieldOf(event.payload, place);
  return place && headerOf(event.headers, place.header);
}

/** Safe on a payload of any shape. */
export function fieldOf(payload: unknown, paths: string): unknown {
  for (const path of paths.split('|')) {
    let value = payload;
    for (const name of path.split('.')) value = isRecord(value) && Object.hasOwn(value, name) ? value[name] : undefined;
    if (value !== undefined && value !== null) return value;
  }
  return undefined;
}

export function headerOf(headers: Delivery['headers'], names: string): string | undefined {
  return headerNames(names)
    .map((name) => headers[name])
    .find(Boolean);
}

/** The first is the one that `sign` sends. */
export function headerNames(names: string): [string, ...string[]] {
  return names.toLowerCase().split('|') as [string, ...string[]];
}

export function headersAt(place: Place | undefined): string[] {
  return typeof place === 'object' ? headerNames(place.header) : [];
}

/** For messages. */
export function nameOf(place: Place, fact: string): string {
  if (typeof place === 'function') return fact;
  return typeof place === 'string' ? `"${place}"` : `${place.header} header`;
}
