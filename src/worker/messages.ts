import type { RetryPolicy } from '../attempt/retry.ts';
import { withDeadline } from '../common/deadline.ts';
import { ignore } from '../common/errors.ts';
import { errorFields, type Logger } from '../common/log.ts';
import { alertMessageFailed } from '../store/alerts.ts';
import type { Database } from '../store/database.ts';
import {
  type LeasedMessage,
  leaseDueMessages,
  recordSendIfLeaseHeld,
  renewLeaseIfHeld,
  type SendResult,
} from '../store/messages.ts';
import type { Chore } from './lane.ts';

/** What a sender gets. */
export interface Message<Payload = unknown> {
  readonly payload: Payload;
  /** A UUID that is the same on every attempt. Pass it on, so that the receiving service can drop a repeat. */
  readonly idempotencyKey: string;
  /** Starts at 1. */
  readonly attempt: number;
  /** Fires at `timeoutMs`. */
  readonly signal: AbortSignal;
}

/** Sends one kind of message. It fails by throwing. Declared as a method, so that it may name its payload's type. */
export type Sender = { send(message: Message): unknown }['send'];

const CONCURRENCY = 10;

/** A worker that dies may not have sent anything, so a message outlasts its last attempt by this many deaths. */
const SPARE_ATTEMPTS = 2;

export interface MessageChoreParts {
  readonly db: Database;
  readonly log: Logger;
  readonly senders: ReadonlyMap<string, Sender>;
  readonly retry: RetryPolicy;
  readonly timeoutMs: number;
  readonly leaseMs: number;
  readonly onFailed: () => void;
}

/**
 * Sends the outbox: lease, send with no connection held, record. A process that dies after the send and before the
 * record leaves the message to be sent again, under the same key.
 */
export function messageChore(parts: MessageChoreParts): Chore<LeasedMessage> {
  const { db, log, senders, leaseMs, onFailed } = parts;
  return {
    name: 'messages',
    concurrency: CONCURRENCY,

    take: async (limit) => (senders.size > 0 ? db.run(leaseDueMessages([...senders.keys()], limit, leaseMs)) : []),

    async run(message) {
      const { id: messageId, kind: messageKind, attempts: attempt, source, eventId } = message;
      const about = { messageId, messageKind, attempt, source, eventId };
      const renew = () => db.run(renewLeaseIfHeld(message, leaseMs), 'urgent').catch(ignore);
      const renewal = setInterval(renew, leaseMs / 3);
      const result = await send(parts, message).finally(() => clearInterval(renewal));
      if (result.status === 'sent') log.debug(about, 'A message was sent.');
      else log.error({ ...about, ...errorFields(result.error) }, 'A message could not be sent.');

      if (!(await record(db, message, result))) {
        log.warn(about, "Another worker has taken this message over, so this attempt's result is dropped.");
      } else if (result.status === 'failed') {
        onFailed();
      }
    },
  };
}

async function send({ senders, retry, timeoutMs }: MessageChoreParts, message: LeasedMessage): Promise<SendResult> {
  const { id: idempotencyKey, attempts: attempt } = message;
  if (attempt > retry.maxAttempts + SPARE_ATTEMPTS) {
    return { status: 'failed', error: new Error('Each worker that took this message stopped before it had a result.') };
  }
  const sender = senders.get(message.kind) as Sender;
  const timedOut = `The sender timed out after ${timeoutMs} ms. If it needs longer, raise timeoutMs.`;
  try {
    const payload: unknown = JSON.parse(message.payload);
    await withDeadline(timeoutMs, timedOut, (signal) => sender({ payload, idempotencyKey, attempt, signal }));
    return { status: 'sent' };
  } catch (error) {
    if (attempt >= retry.maxAttempts) return { status: 'failed', error };
    return { status: 'pending', error, delayMs: retry.backoffMs(attempt) };
  }
}

/** Resolves to whether the lease was still ours. It goes ahead of waiting deliveries, or a burst could outlast that. */
function record(db: Database, message: LeasedMessage, result: SendResult): Promise<boolean> {
  const write = recordSendIfLeaseHeld(message, result);
  return db.withSlot(async (slot) => {
    if (result.status !== 'failed') return (await slot.run(write)) === true;
    return slot.transaction(async (transaction) => {
      if (!(await transaction.run(write))) return false;
      await transaction.commit(alertMessageFailed(message, result.error));
      return true;
    });
  }, 'urgent');
}
