import type { Isolation } from '../guard/isolation.ts';
import { claimKeys, confirmClaim, type Keys, takeOnceKey } from '../store/events/keys.ts';
import { addMessages } from '../store/messages/queue.ts';
import type { Transaction } from '../store/db/transaction.ts';
import { type Callbacks, callbacksIn } from '../schedule/after-commit.ts';
import type { Blocked, Runtime } from './job.ts';
import { type Claimed, endIfAbandoned } from './record-failure.ts';
import { rerunConflicts } from './rerun.ts';
import { messagesIn, runHandler, type Work } from './run-handler.ts';

export type OnceOutcome =
  | { readonly kind: 'ran'; readonly result: unknown; readonly callbacks?: Callbacks | undefined }
  | { readonly kind: 'taken' };

/**
 * Runs work that has a `once` key and no event. The key commits with the work's writes, as an event's does. Nothing
 * records a failure: the caller gets the error.
 */
export function runOnce(
  runtime: Runtime,
  keys: Keys & { once: string },
  handlerMs: number,
  isolation: Isolation | undefined,
  work: Work,
): Promise<OnceOutcome | Blocked> {
  const needs = { savepointRuns: 0, isolation };
  const setting = { about: { key: keys.once }, needs };
  let claimed: Claimed | undefined;

  async function claimRunFinish(transaction: Transaction<unknown>): Promise<OnceOutcome | Blocked> {
    const { token, keys: found } = await transaction.run(claimKeys(keys));
    if (found.onceIsTaken) return { kind: 'taken' };
    if (found.busy) return { kind: 'blocked', lock: found.busy };

    claimed = { token, abandoned: transaction.signal };
    const { returned, effects } = await runHandler(runtime, transaction, setting, work);
    await transaction.commit(confirmClaim(token), takeOnceKey(keys.once), ...addMessages(messagesIn(effects)));
    return { kind: 'ran', result: returned, callbacks: callbacksIn(effects, setting.about) };
  }

  return runtime.db.withHandlerSlot(async (slot) => {
    try {
      return await rerunConflicts((level) => slot.transaction(claimRunFinish, { handlerMs, isolation: level }), {
        needs,
        strict: runtime.strict,
      });
    } catch (error) {
      if (claimed) await endIfAbandoned(runtime.log, slot, claimed);
      throw error;
    }
  });
}
