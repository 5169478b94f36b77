// An ORM's query runs only when it is awaited or executed. A handler that returns one unsent would commit without it.

import { hasMethods } from '../common/check.ts';

export const UNSENT_QUERY =
  'The handler returned a query instead of running it. Await it or call its execute(); for a list, use Promise.all.';

/** Whether `returned` is a query that waits to be run, or holds one in its lists and plain objects. */
export function holdsUnsentQuery(returned: unknown): boolean {
  // The loop also visits the values that it adds to the set, and each only once, so a cycle ends.
  const values = new Set([returned]);
  for (const value of values) {
    if (typeof value !== 'object' || value === null) continue;
    if (isLazy(value)) return true;
    if (!Array.isArray(value) && Object.getPrototypeOf(value) !== Object.prototype) continue;
    // Read through descriptors, since a getter could throw.
    for (const member of Object.values(Object.getOwnPropertyDescriptors(value))) values.add(member.value);
  }
  return false;
}

/** Most libraries' queries start at `then`, unlike a plain promise. Kysely's and TypeORM's start at `execute`. */
function isLazy(value: object): boolean {
  try {
    if (hasMethods(value, 'then')) return value.constructor?.name !== 'Promise';
    return hasMethods(value, 'execute', 'compile') || hasMethods(value, 'execute', 'getQuery');
  } catch {
    // A strict proxy, such as a checked copy of the environment, throws for a name that it lacks.
    return false;
  }
}
