import type { Callbacks } from '../common/after-commit.ts';
import type { Isolation } from '../guard/isolation.ts';
import type { Slot } from '../store/db/database.ts';
import type { Transaction } from '../store/db/transaction.ts';
import { claimKeys, confirmClaim, type Keys, takeOnceKey } from '../store/events/keys.ts';
import { addMessages } from '../store/messages/queue.ts';
import type { Blocked, Runtime } from './job.ts';
import { type Claimed, endIfAbandoned } from './record-failure.ts';
import { rerunConflicts } from './rerun.ts';
import { callbacksIn, messagesIn, runHandler, type Work } from './run-handler.ts';

export interface OnceCall {
  readonly keys: Keys & { once: string };
  readonly timeoutMs: number;
  readonly isolation: Isolation | undefined;
  readonly work: Work;
}

export type OnceOutcome =
  | { readonly kind: 'ran'; readonly result: unknown; readonly callbacks?: Callbacks | undefined }
  | { readonly kind: 'taken' };

/**
 * `hooks.once`: runs work that has a `once` key and no event. The key commits with the work's writes, as an event's does.
 * Nothing records a failure: the caller gets the error.
 */
export async function runOnce(
  runtime: Runtime,
  slot: Slot<unknown>,
  { keys, timeoutMs, isolation, work }: OnceCall,
): Promise<OnceOutcome | Blocked> {
  const needs = { savepointRuns: 0, isolation };
  const options = { about: { key: keys.once }, needs };
  let claimed: Claimed | undefined;

  async function claimRunFinish(transaction: Transaction<unknown>): Promise<OnceOutcome | Blocked> {
    const { token: transactionId, keys: found } = await transaction.run(claimKeys(keys));
    if (found.onceIsTaken) return { kind: 'taken' };
    if (found.busy) return { kind: 'blocked', lock: found.busy };

    claimed = { transactionId, abandoned: transaction.signal };
    const { returned, commitActions } = await runHandler(runtime, transaction, options, work);
    await transaction.commit(
      confirmClaim(transactionId),
      takeOnceKey(keys.once),
      ...addMessages(messagesIn(commitActions)),
    );
    return { kind: 'ran', result: returned, callbacks: callbacksIn(commitActions, options.about) };
  }

  try {
    const transaction = (level: Isolation) =>
      slot.transaction(claimRunFinish, { handlerMs: timeoutMs, isolation: level });
    return await rerunConflicts(transaction, { needs, scheduleHighIsolation: runtime.scheduleHighIsolation });
  } catch (error) {
    if (claimed) await endIfAbandoned(runtime.log, slot, claimed);
    throw error;
  }
}
