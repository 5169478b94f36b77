import { afterReturnCases } from './after-return.ts';
import { otherCallerCases } from './other-callers.ts';
import { ownTransactionCases } from './own-transactions.ts';
import { queryCases } from './queries.ts';
import { savepointCases } from './savepoints.ts';
import { sessionStateCases } from './session-state.ts';

/** What a driver must do for code that mixes `tx`, the instance and transactions of its own. */
export function joiningConformance(backend) {
  queryCases(backend);
  ownTransactionCases(backend);
  savepointCases(backend);
  afterReturnCases(backend);
  if (!backend.concurrent) return;
  sessionStateCases(backend);
  otherCallerCases(backend);
}
