import { ignore } from '../common/errors.ts';
import { keepTrying } from '../common/keep-trying.ts';
import { errorFields, type Logger } from '../common/log.ts';
import { alertMessageFailed } from '../store/admin/alerts.ts';
import type { Database } from '../store/db/database.ts';
import { pauseMessages } from '../store/messages/pauses.ts';
import { type LeasedMessage, recordSendResult, type SendResult } from '../store/messages/queue.ts';
import { alertIfLongPaused } from './pauses.ts';
import { messageLogFields } from './send-message.ts';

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
  const isAlerted = result.pauseMs && (await alertIfLongPaused(db, message, result).catch(ignore));
  if (isAlerted || result.status === 'failed') onAlertStored();
}

/** Resolves to `null` if the lease was lost. Goes ahead of waiting deliveries, or a burst could outlast the lease. */
function write(db: Database, message: LeasedMessage, result: SendResult): Promise<SendResult['status'] | null> {
  const record = recordSendResult(message, result);
  const pauses = result.pauseMs
    ? [pauseMessages(message.kind, result.pausesKind ? undefined : message.tenant, result.pauseMs)]
    : [];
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
