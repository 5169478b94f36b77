import { isConflict } from '../common/sql-state.ts';
import { RunAgain } from '../guard/failure.ts';
import type { Isolation } from '../guard/isolation.ts';
import type { HandlerNeeds } from '../guard/statement-runner.ts';
import type { Runtime } from './job.ts';

const MAX_RERUNS = 3;
const MAX_STRICT_RERUNS = 10;

/** A handler can turn out to need savepoints, and a stricter isolation level. */
const MAX_DISCOVERIES = 2;

/**
 * Runs a transaction again after a deadlock or a serialization failure, before that counts as a failure. A run that only
 * showed what its handler needs is repeated too.
 */
export async function rerunConflicts<T>(
  transaction: (isolation: Isolation) => Promise<T>,
  handler?: { readonly needs: HandlerNeeds; readonly runStrict: Runtime['runStrict'] },
): Promise<T> {
  for (let reruns = 0, discoveries = 0; ; ) {
    const isolation = handler?.needs.isolation ?? 'read committed';
    const runStrict = isolation === 'read committed' ? undefined : handler?.runStrict;
    try {
      return await (runStrict ? runStrict(() => transaction(isolation), reruns) : transaction(isolation));
    } catch (error) {
      if (error instanceof RunAgain && discoveries++ < MAX_DISCOVERIES) continue;
      if (!isConflict(error) || reruns++ >= (runStrict ? MAX_STRICT_RERUNS : MAX_RERUNS)) throw error;
    }
  }
}
