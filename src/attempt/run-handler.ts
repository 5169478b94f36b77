import { untilAborted } from '../common/deadline.ts';
import { HookonceError, hasCode, ignore } from '../common/errors.ts';
import { errorFields, type LogFields } from '../common/log.ts';
import type { NewMessage } from '../store/messages.ts';
import type { Transaction } from '../store/transaction.ts';
import type { Runtime } from './job.ts';
import { HandlerLoan } from './loan.ts';
import { createMessage } from './outbox.ts';

const LEFT_RUNNING =
  'The handler returned, but a query of its own was still open at timeoutMs. Await each query, and close each cursor.';

/** The user's code, as it is called inside a transaction. */
export type Work = (context: { tx: unknown; outbox: object; signal: AbortSignal }) => unknown;

/** Stands between hookonce and the user's code. Unlike an observer it can fail the attempt, so only tests have one. */
export type Interceptor = (work: Work) => Work;

export interface HandlerOutput {
  readonly returned: unknown;
  readonly messages: readonly NewMessage[];
  readonly hasChangedSettings: boolean;
}

/** Runs a handler and takes `tx` back. Resolves only if the handler returned and every query that it sent succeeded. */
export function runHandler(
  { log, outboxKinds, interceptors }: Runtime,
  transaction: Transaction<unknown>,
  { about, isShared }: { about: LogFields; isShared: boolean },
  work: Work,
): Promise<HandlerOutput> {
  for (const intercept of interceptors) work = intercept(work);
  const loan = new HandlerLoan((error) => {
    log.error({ ...about, ...errorFields(error) }, 'A handler used tx or outbox after it had ended. That was refused.');
  });
  const outbox = {
    add: (kind: string, payload: unknown, options?: object) =>
      loan.addMessage(createMessage(outboxKinds, kind, payload, options)),
  };

  const { signal } = transaction;
  return transaction.lend(loan, async (tx) => {
    const takeBack = () => {
      const answered = loan.revoke();
      return answered && untilAborted(answered, signal);
    };
    let returned: unknown;
    try {
      signal.throwIfAborted();
      returned = await new Promise((resolve, reject) => {
        // Ahead of the handler's own listeners, which may react to the signal with a query.
        signal.addEventListener('abort', () => {
          void loan.revoke();
          reject(signal.reason);
        });
        Promise.resolve(work({ tx, outbox, signal })).then(resolve, reject);
      });
    } catch (thrown) {
      await takeBack()?.catch(ignore);
      throw loan.causeOf(thrown);
    }
    await takeBack()?.catch((reason: unknown) => {
      throw hasCode(reason, 'timeout') ? new HookonceError('timeout', LEFT_RUNNING) : reason;
    });
    // A savepoint's name may be that of an earlier handler's, whose writes would then be gone.
    if (isShared && loan.hasRolledBack) loan.refuse('A handler that rolls back cannot share its transaction.');
    return { returned, messages: loan.settle(returned), hasChangedSettings: loan.hasChangedSettings };
  });
}

/** A handler's result as JSON text. The work is done, and a result that cannot be kept is no reason to undo it. */
export function resultText({ log }: Runtime, about: LogFields, returned: unknown): string | null {
  try {
    return returned === undefined ? null : (JSON.stringify(returned, bigintAsText) ?? null);
  } catch (error) {
    log.warn({ ...about, ...errorFields(error) }, 'The handler returned a value that is not JSON. None is stored.');
    return null;
  }
}

function bigintAsText(_key: string, value: unknown): unknown {
  return typeof value === 'bigint' ? value.toString() : value;
}
