import { HookonceError } from '../../common/errors.ts';
import { sqlState } from '../../common/sql-state.ts';
import type { Driver } from '../../drivers/driver.ts';
import { runWithoutTransaction } from '../../drivers/without-transaction.ts';
import { inEmptyContext } from '../../guard/context.ts';
import { unavailable } from './transaction.ts';

/** The server closed the connection for a reason of its own, not because the statement failed. */
const SHUTDOWN = /^(?:57P|08)/;

/** Runs a statement outside any transaction. After `maxMs` it rejects with `timeout`, and the server may go on. */
export async function runWithDeadline(driver: Driver<unknown>, text: string, maxMs: number): Promise<void> {
  const abort = new AbortController();
  const timeout = new HookonceError('timeout', `The statement was not finished after ${maxMs} ms.`);
  const timer = setTimeout(() => abort.abort(timeout), maxMs);
  try {
    await inEmptyContext(() => runWithoutTransaction(driver, text, abort));
  } catch (error) {
    if (abort.signal.reason === timeout) throw timeout;
    const code = sqlState(error);
    throw code && !SHUTDOWN.test(code) ? error : unavailable(error);
  } finally {
    clearTimeout(timer);
  }
}
