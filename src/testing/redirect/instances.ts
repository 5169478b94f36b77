import { invalidOption } from '../../common/check.ts';
import { redirectPg } from './pg.ts';
import { isPglite, redirectPglite } from './pglite.ts';
import { isPostgresJs, redirectPostgresJs } from './postgres-js.ts';
import { isPrisma7, isPrisma8, redirectPrisma7 } from './prisma.ts';
import type { Throwaway } from './throwaway.ts';

/**
 * Sends the sandbox's queries on the parts of the application's pool or ORM to the throwaway database. Resolves to the
 * parts whose own seams can send a query on the connection of the test's driver.
 */
export async function redirectInstances(instances: readonly unknown[], to: Throwaway): Promise<unknown[]> {
  const joinable: unknown[] = [];
  for (const instance of instances) if (await redirect(Object(instance), to)) joinable.push(instance);
  return joinable;
}

async function redirect(instance: object, to: Throwaway): Promise<boolean> {
  if (isPrisma7(instance)) return redirectPrisma7(instance, to);
  if (isPrisma8(instance)) return false;
  if (isPostgresJs(instance)) redirectPostgresJs(instance, to);
  else if (isPglite(instance)) await redirectPglite(instance, to);
  else if (await redirectPg(instance, to)) return to.isOnPg;
  else throw invalidOption('createTestConsumer', 'the kit cannot keep handlers away from this kind of "db".');
  return false;
}
