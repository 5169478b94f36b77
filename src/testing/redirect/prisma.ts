import { hasMethods } from '../../common/check.ts';
import type { Client } from '../../drivers/prisma/client.ts';
import { SAME_LIBRARY, type Throwaway } from './throwaway.ts';

/** It sends everything through its pool, which is among the instances too. */
export function isPrisma8(instance: unknown): boolean {
  return hasMethods(instance, 'runtime', 'transaction');
}

export function isPrisma7(instance: unknown): instance is Client {
  return hasMethods(instance, '$transaction', '$extends');
}

/**
 * The application's client still builds each operation and runs its extensions. The test's client then sends it, under
 * the test's schema. Returns false if the test has no such client.
 */
export function redirectPrisma7(client: Client, to: Throwaway): boolean {
  const second = to.instances.find(isPrisma7);
  const forward = (part: '_requestHandler' | '_engine', name: string) =>
    to.sandbox.replace<object>(client[part], name, async (_self, args) => {
      if (!second) throw to.refuse('An operation on your Prisma client', SAME_LIBRARY);
      return Object(second[part])[name](...args);
    });
  // Not the engine's `request`, which gets the operations of several callers in the context of the first.
  forward('_requestHandler', 'request');
  forward('_engine', 'transaction');
  forward('_engine', 'start');
  return second !== undefined;
}
