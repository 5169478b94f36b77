import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '../common/errors.ts';
import { errorFields, type Logger } from '../common/log.ts';
import { alertMessageFailed } from '../store/admin/alerts.ts';
import type { Database } from '../store/db/database.ts';
import { pauseKind } from '../store/messages/pauses.ts';
import { type LeasedMessage, recordSendResult, type SendResult } from '../store/messages/queue.ts';
import { alertIfLongPaused } from './pauses.ts';
import { messageLogFields } from './send-message.ts';

/** Short, since after a long outage the record races other workers for a lease that has run out. */
const RETRY_PAUSE = { firstMs: 20, maxMs: 500 };

/** For how long new tries start after `stop()`, or after a drain's budget. */
const LAST_EFFORT_MS = 2000;

export interface RecordParts {
  readonly db: Database;
  readonly log: Logger;
  readonly leaseMs: number;
  readonly onAlertStored: () => void;
}

/**
 * Writes the result of a send, which would be repeated without its record. After an error it keeps trying for as long as
 * a lease lasts, or briefly once `stop` has fired, and then rejects.
 */
export async function recordSend(
  { db, log, leaseMs, onAlertStored }: RecordParts,
  message: LeasedMessage,
  result: SendResult,
  stop: AbortSignal,
): Promise<void> {
  const about = messageLogFields(message);
  try {
    if ((await write(db, message, result)) === null)
      log.warn(about, "Another worker has taken this message over, so this attempt's result is dropped.");
  } catch (error) {
    log.warn({ ...about, ...errorFields(error) }, 'The result of a send could not be recorded yet.');
    // A try whose reply was lost has cleared the lease, so a repeat changes nothing, and its `null` says nothing.
    await keepTrying(() => write(db, message, result), error, leaseMs, stop);
  }
  // If this check fails, or the process dies first, the next pause repeats it.
  const isAlerted = result.pauseMs && (await alertIfLongPaused(db, message).catch(ignore));
  if (isAlerted || result.status === 'failed') onAlertStored();
}

/** Resolves to `null` if the lease was lost. Goes ahead of waiting deliveries, or a burst could outlast the lease. */
function write(db: Database, message: LeasedMessage, result: SendResult): Promise<SendResult['status'] | null> {
  const record = recordSendResult(message, result);
  const pauses = result.pauseMs ? [pauseKind(message.kind, result.pauseMs)] : [];
  return db.withSlot(
    (slot) =>
      slot.transaction(async ({ run, commit }) => {
        if (result.status !== 'failed') return commit(record, ...pauses);
        const status = await run(record);
        const [first, ...rest] = status === 'failed' ? [alertMessageFailed(message, result.error), ...pauses] : pauses;
        if (first) await commit(first, ...rest);
        return status;
      }),
    'urgent',
  );
}

/** Rejects with the last error when the time is up. A try that is under way is awaited, so that none outlives `stop()`. */
export async function keepTrying(
  work: () => Promise<unknown>,
  firstError: unknown,
  forMs: number,
  stop: AbortSignal,
): Promise<void> {
  let lastError = firstError;
  const timeUp = new AbortController();
  const timers: NodeJS.Timeout[] = [];
  const endAfter = (ms: number) => timers.push(setTimeout(() => timeUp.abort(), ms));
  const onStop = () => endAfter(LAST_EFFORT_MS);
  // A signal of its own, since Node.js warns of a leak when more than ten listen to one.
  const stopped = AbortSignal.any([stop]);
  endAfter(forMs);
  if (stopped.aborted) onStop();
  else stopped.addEventListener('abort', onStop);

  try {
    for (let pauseMs = RETRY_PAUSE.firstMs; ; pauseMs = Math.min(pauseMs * 2, RETRY_PAUSE.maxMs)) {
      try {
        // Jitter, so that records which were refused a connection together do not come back together.
        await sleep(pauseMs * (1 - Math.random() / 2), undefined, { signal: timeUp.signal });
        await work();
        return;
      } catch (error) {
        if (timeUp.signal.aborted) throw lastError;
        lastError = error;
      }
    }
  } finally {
    stopped.removeEventListener('abort', onStop);
    for (const timer of timers) clearTimeout(timer);
  }
}
