import { withDeadline } from '../common/deadline.ts';
import { ignore } from '../common/errors.ts';
import { RetryLater, Skip } from '../common/handler-errors.ts';
import { errorFields, type Logger } from '../common/log.ts';
import type { Sender } from '../common/message.ts';
import type { Observers, SendOutcome, Watched } from '../common/observers.ts';
import { isPermanent, MESSAGE_WINDOW_MS, postponementMs, type Retries } from '../common/retry.ts';
import { crashVerdict, type Quarantine } from '../schedule/quarantine.ts';
import { alertMessageFailed } from '../store/admin/alerts.ts';
import type { Database } from '../store/db/database.ts';
import { MAX_LEASED_BYTES } from '../store/db/leases.ts';
import {
  type LeasedMessage,
  leaseDueMessages,
  markMessageAlone,
  recordSendIfLeaseHeld,
  renewLeaseIfHeld,
  type SendResult,
} from '../store/messages/queue.ts';
import type { Task } from './poller.ts';

const CONCURRENCY = 10;

const TOO_LATE =
  'The first attempt was over 23 hours ago, so the service may have forgotten its idempotency key. ' +
  'Retry the message unless it has arrived.';

export interface MessageTaskParts {
  readonly db: Database;
  readonly log: Logger;
  readonly observers: Observers;
  readonly senders: ReadonlyMap<string, Sender>;
  readonly quarantine: Quarantine;
  readonly retry: Retries;
  readonly timeoutMs: number;
  readonly leaseMs: number;
  readonly onAlertStored: () => void;
}

/**
 * Sends the outbox: lease, send with no connection held, record. A process that dies after the send and before the
 * record leaves the message to be sent again, under the same key.
 */
export function messageTask(parts: MessageTaskParts): Task<LeasedMessage> {
  const { db, log, observers, senders, quarantine, leaseMs, onAlertStored } = parts;

  async function attempt(message: LeasedMessage): Promise<void> {
    const { id: messageId, kind: messageKind, attempts: attempt, source, eventId } = message;
    const about = { messageId, messageKind, attempt, source, eventId };
    const watched = observers.watch((observer) =>
      observer.send?.({ id: messageId, kind: messageKind, attempt, source, eventId }),
    );
    const result = await send(parts, message, watched);
    watched.end(outcomeOf(result), 'error' in result ? result.error : undefined);
    if (result.status === 'sent' || result.status === 'skipped') log.debug(about, `A message was ${result.status}.`);
    else {
      const level = result.status === 'pending' && result.postponed ? 'info' : 'error';
      log[level]({ ...about, ...errorFields(result.error) }, 'A message could not be sent.');
    }

    const status = await record(db, message, result);
    if (status === null)
      log.warn(about, "Another worker has taken this message over, so this attempt's result is dropped.");
    if (status === 'failed') onAlertStored();
  }

  return {
    name: 'messages',

    async *take(running, { drainStart }) {
      const limit = CONCURRENCY - running.size;
      if (limit === 0 || senders.size === 0 || quarantine.isOccupied) return;
      const terms = { limit, leaseMs, freeBytes: MAX_LEASED_BYTES, postponedBefore: drainStart?.database };
      yield* await db.run(leaseDueMessages([...senders.keys()], terms));
    },

    run(message, { signal }) {
      const renew = () => db.run(renewLeaseIfHeld(message, leaseMs), 'urgent').catch(ignore);
      const renewal = setInterval(renew, leaseMs / 3);
      const markAlone = () => db.run(markMessageAlone(message), 'urgent');
      return quarantine.run(message, signal, markAlone, () => attempt(message)).finally(() => clearInterval(renewal));
    },
  };
}

async function send(
  { senders, retry, timeoutMs }: MessageTaskParts,
  message: LeasedMessage,
  watched: Watched<SendOutcome>,
): Promise<SendResult> {
  const { id: idempotencyKey, attempts: attempt } = message;
  const verdict = crashVerdict(message);
  if (verdict) return { status: 'failed', error: verdict };
  if (retry.windowMs !== undefined && message.triedForMs > retry.windowMs)
    return { status: 'failed', error: new Error(TOO_LATE) };

  const sender = senders.get(message.kind) as Sender;
  const timedOut = `The sender timed out after ${timeoutMs} ms. If it needs longer, raise timeoutMs.`;
  try {
    const payload: unknown = JSON.parse(message.payload);
    await withDeadline(timeoutMs, timedOut, (signal) =>
      watched.run(() => sender({ payload, idempotencyKey, attempt, signal })),
    );
    return { status: 'sent' };
  } catch (error) {
    return afterFailure(error, message, retry);
  }
}

function afterFailure(error: unknown, message: LeasedMessage, retry: Retries): SendResult {
  if (error instanceof Skip) return { status: 'skipped', error };
  if (error instanceof RetryLater) {
    const delayMs = postponementMs(error, message.postponements + 1, retry);
    if (message.triedForMs + delayMs > MESSAGE_WINDOW_MS) return { status: 'failed', error };
    return { status: 'pending', error, delayMs, postponed: true };
  }
  if (isPermanent(error) || message.attempts >= retry.maxAttempts) return { status: 'failed', error };
  return { status: 'pending', error, delayMs: retry.backoffMs(message.attempts), postponed: false };
}

function outcomeOf(result: SendResult): SendOutcome {
  if (result.status !== 'pending') return result.status;
  return result.postponed ? 'postponed' : 'retrying';
}

/** Resolves to `null` if the lease was lost. It goes ahead of waiting deliveries, or a burst could outlast the lease. */
function record(db: Database, message: LeasedMessage, result: SendResult): Promise<SendResult['status'] | null> {
  const write = recordSendIfLeaseHeld(message, result);
  return db.withSlot(async (slot) => {
    if (result.status !== 'failed') return slot.run(write);
    return slot.transaction(async (transaction) => {
      const status = await transaction.run(write);
      if (status === 'failed') await transaction.commit(alertMessageFailed(message, result.error));
      return status;
    });
  }, 'urgent');
}
