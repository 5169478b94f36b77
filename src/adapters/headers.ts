import type { Incoming } from '../receive/incoming.ts';

/** By name: one value, or several. */
export type Values = Readonly<Record<string, string | readonly string[] | undefined>>;

/** Puts the names in lower case, and joins the values of each, however its name was spelt. */
export function headersOf(given: Values): Incoming['headers'] {
  const headers: Record<string, string> = {};
  for (const spelling of Object.keys(given)) {
    const name = spelling.toLowerCase();
    const values = given[spelling] ?? [];
    for (const value of Array.isArray(values) ? values : [values]) {
      const before = Object.hasOwn(headers, name) ? headers[name] + (name === 'cookie' ? '; ' : ', ') : '';
      headers[name] = before + (value ?? '');
    }
  }
  return headers;
}
