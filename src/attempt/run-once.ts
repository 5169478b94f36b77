import { claimKeys, confirmClaim, type Keys, takeOnceKey } from '../store/keys.ts';
import { addMessages } from '../store/messages.ts';
import type { Transaction } from '../store/transaction.ts';
import type { Blocked, Runtime } from './job.ts';
import { type Claimed, endIfAbandoned } from './record-failure.ts';
import { rerunConflicts } from './retry.ts';
import { runHandler, type Work } from './run-handler.ts';

export type OnceOutcome = { readonly kind: 'ran'; readonly result: unknown } | { readonly kind: 'taken' };

/**
 * Runs work that has a `once` key and no event. The key commits with the work's writes, as an event's does. Nothing
 * records a failure: the caller gets the error.
 */
export function runOnce(
  runtime: Runtime,
  keys: Keys & { once: string },
  handlerMs: number,
  work: Work,
): Promise<OnceOutcome | Blocked> {
  let claimed: Claimed | undefined;

  async function claimRunFinish(transaction: Transaction<unknown>): Promise<OnceOutcome | Blocked> {
    const { token, keys: found } = await transaction.run(claimKeys(keys));
    if (found.onceIsTaken) return { kind: 'taken' };
    if (found.busy) return { kind: 'blocked', lock: found.busy };

    claimed = { token, abandoned: transaction.signal };
    const { returned, messages } = await runHandler(
      runtime,
      transaction,
      { about: { key: keys.once }, isShared: false },
      work,
    );
    await transaction.commit(confirmClaim(token), takeOnceKey(keys.once), ...addMessages(messages));
    return { kind: 'ran', result: returned };
  }

  return runtime.db.withHandlerSlot(async (slot) => {
    try {
      return await rerunConflicts(() => slot.transaction(claimRunFinish, { handlerMs }));
    } catch (error) {
      if (claimed) await endIfAbandoned(runtime.log, slot, claimed);
      throw error;
    }
  });
}
