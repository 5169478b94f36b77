import { ignore } from '../common/errors.ts';
import type { RunContext } from '../common/run-context.ts';
import type { CutOvers } from '../schedule/cut-overs.ts';
import { Leasing, type Round } from '../schedule/leasing.ts';
import type { Quarantine } from '../schedule/quarantine.ts';
import { MAX_LEASED_BYTES } from '../store/db/leases.ts';
import {
  type LeasedMessage,
  leaseMessages,
  type MessageGroup,
  markMessageAlone,
  renewLeaseIfHeld,
  type SendResult,
} from '../store/messages/queue.ts';
import type { Task } from './poller.ts';
import { type RecordParts, recordSend } from './record-send.ts';
import { type SendParts, sendMessage } from './send-message.ts';

const CONCURRENCY = 10;

export interface MessageTaskParts extends SendParts, RecordParts {
  readonly quarantine: Quarantine;
  readonly cutOvers: CutOvers;
  readonly wake: (work: 'events' | 'messages') => void;
}

interface Held {
  readonly message: LeasedMessage;
  readonly bytes: number;
  readonly dueAt: number;
  /** Set if the sender has been called already, and only the record is left to write. */
  readonly result?: SendResult;
}

/**
 * Sends the outbox: lease, send with no connection held, record. A process keeps each message until its result is
 * recorded. If the process ends before that, the message is sent again, under the same key.
 */
export function messageTask(parts: MessageTaskParts): Task<Held> & { expectRows(areNew: boolean): void } {
  const { db, senders, quarantine, leaseMs } = parts;
  const leasing = new Leasing<MessageGroup>(db, {
    name: 'message',
    identify: ({ kind }) => (senders.has(kind) ? { type: kind, name: '' } : undefined),
    typeParts: 1,
    hasType: ([kind]) => senders.has(kind as string),
    wake: () => parts.wake('messages'),
  });
  /** By id, from the lease until the record. These use capacity, and are not leased again even if their lease runs out. */
  const held = new Map<string, Held>();
  /** Those of `held` whose record has run out of time. The next poll starts on them again. */
  const unrecorded: Held[] = [];
  let lastUnrecorded: { readonly at: number; readonly error: unknown } | undefined;

  function nextRound(context: RunContext): Round<MessageGroup, LeasedMessage, Held> | undefined {
    if (senders.size === 0 || quarantine.isOccupied) return undefined;
    const freeBytes = [...held.values()].reduce((left, { bytes }) => left - bytes, MAX_LEASED_BYTES);
    const postponedBefore = context.resumedAt ?? context.drainStart?.database;
    return {
      capacity: CONCURRENCY,
      types: senders.size,
      hasTenants: parts.cutOvers.hasTenants,
      running: [...held.values()].map(({ message }) => shareOf(message)),
      isReady: () => true,
      lease: (group, limit, from, isFirst) =>
        leaseMessages(group, [...held.keys()], {
          from,
          limit,
          leaseMs,
          freeBytes: isFirst ? freeBytes : 0,
          postponedBefore,
        }),
      itemsOf(_, { rows }) {
        const leased = rows.map((message) => ({
          message,
          bytes: Buffer.byteLength(message.payload),
          dueAt: message.dueAt,
        }));
        for (const one of leased) held.set(one.message.id, one);
        return leased;
      },
    };
  }

  async function send(message: LeasedMessage): Promise<SendResult> {
    const start = performance.now();
    const result = await sendMessage(parts, message);
    if (result.status === 'pending' || result.status === 'failed')
      leasing.noteFailure(shareOf(message), performance.now() - start);
    return result;
  }

  return {
    name: 'messages',
    expectRows: (areNew) => leasing.expectRows(areNew),

    async *take(_, context) {
      // A drain must end, so it rejects where a worker would go on trying.
      if (context.drainStart && lastUnrecorded && lastUnrecorded.at > context.drainStart.local)
        throw lastUnrecorded.error;
      yield* unrecorded.splice(0);
      yield* leasing.take(context, () => nextRound(context));
    },

    async run({ message, bytes, dueAt, result }, { signal }) {
      const renewals: Promise<unknown>[] = [];
      const renew = () => renewals.push(db.run(renewLeaseIfHeld(message, leaseMs), 'urgent').catch(ignore));
      const renewal = setInterval(renew, leaseMs / 3);
      const markAlone = () => db.run(markMessageAlone(message), 'urgent');
      const sendAndRecord = async () => {
        result = await send(message);
        await recordSend(parts, message, result, signal);
      };
      try {
        if (result) await recordSend(parts, message, result, signal);
        else await quarantine.run(message, signal, markAlone, sendAndRecord);
        held.delete(message.id);
      } catch (error) {
        if (result) {
          unrecorded.push({ message, bytes, dueAt, result });
          lastUnrecorded = { at: performance.now(), error };
        } else held.delete(message.id);
        throw error;
      } finally {
        clearInterval(renewal);
        await Promise.all(renewals);
      }
    },
  };
}

const shareOf = ({ tenant, kind }: LeasedMessage) => ({ tenant, type: kind });
