import type { Isolation } from '../guard/isolation.ts';
import { Session } from '../guard/session.ts';
import { holdsUnsentQuery, UNSENT_QUERY } from '../guard/unsent-query.ts';
import type { Query } from '../store/db/query.ts';
import { type Keys, takeOnceKeyIfFree, waitForOnceLock } from '../store/events/keys.ts';
import type { RunningHandler, Work } from './run-handler.ts';
import type { OnceOutcome } from './run-once.ts';

/**
 * `hooks.once` inside a handler. The key and the work share a savepoint in the event's transaction, so they commit with
 * the event, and if the work throws the key is free again.
 */
export function runNestedOnce(
  { transaction, guard, event, context }: RunningHandler,
  { once: key }: Keys & { once: string },
  isolation: Isolation | undefined,
  work: Work,
): Promise<OnceOutcome> {
  const session = new Session(guard, 'once');
  const run = <T>(query: Query<T>) => session.query('', () => transaction.runInHandler(query));
  return session.transaction(
    async (): Promise<OnceOutcome> => {
      // If two events wait here for each other's keys, PostgreSQL reports a deadlock, and one of them runs again.
      await run(waitForOnceLock(key));
      if (!(await run(takeOnceKeyIfFree(key, event)))) return { kind: 'taken' };
      guard.addCommitAction('hooks.once', { onceKey: key }, session);
      const result = await work(context);
      if (holdsUnsentQuery(result)) throw guard.refuse(UNSENT_QUERY);
      return { kind: 'ran', result };
    },
    isolation ? `ISOLATION LEVEL ${isolation}` : '',
  );
}
