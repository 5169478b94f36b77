import { ignore } from '../common/errors.ts';
import type { RunContext } from '../common/run-context.ts';
import { FairShare } from '../schedule/fair-share.ts';
import type { Quarantine } from '../schedule/quarantine.ts';
import { MAX_LEASED_BYTES } from '../store/db/leases.ts';
import {
  type LeasedMessage,
  leaseDueMessages,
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
  readonly wake: (work: 'events' | 'messages') => void;
}

interface Held {
  readonly message: LeasedMessage;
  readonly bytes: number;
  /** Set if the sender has been called already, and only the record is left to write. */
  readonly result?: SendResult;
}

/**
 * Sends the outbox: lease, send with no connection held, record. A process keeps each message until its result is
 * recorded. If the process ends before that, the message is sent again, under the same key.
 */
export function messageTask(parts: MessageTaskParts): Task<Held> {
  const { db, senders, quarantine, leaseMs } = parts;
  const fairShare = new FairShare();
  /** By id, from the lease until the record. These use capacity, and are not leased again even if their lease runs out. */
  const held = new Map<string, Held>();
  /** Those of `held` whose record has run out of time. The next poll starts on them again. */
  const unrecorded: Held[] = [];
  let lastUnrecorded: { readonly at: number; readonly error: unknown } | undefined;

  async function lease(limit: number, exceptKinds: readonly string[], context: RunContext): Promise<Held[]> {
    const kinds = [...senders.keys()].filter((kind) => !exceptKinds.includes(kind));
    if (kinds.length === 0 || quarantine.isOccupied) return [];
    const freeBytes = [...held.values()].reduce((left, { bytes }) => left - bytes, MAX_LEASED_BYTES);
    const terms = { limit, leaseMs, freeBytes, postponedBefore: context.resumedAt ?? context.drainStart?.database };
    const messages = await db.run(leaseDueMessages(kinds, [...held.keys()], terms));
    const leased = messages.map((message) => ({ message, bytes: Buffer.byteLength(message.payload) }));
    for (const one of leased) held.set(one.message.id, one);
    return leased;
  }

  async function send(message: LeasedMessage): Promise<SendResult> {
    const start = performance.now();
    const result = await sendMessage(parts, message);
    if (result.status === 'pending' || result.status === 'failed')
      fairShare.noteFailure(message.kind, performance.now() - start);
    return result;
  }

  return {
    name: 'messages',

    async *take(_, context) {
      // A drain must end, so it rejects where a worker would go on trying.
      if (context.drainStart && lastUnrecorded && lastUnrecorded.at > context.drainStart.local)
        throw lastUnrecorded.error;
      yield* unrecorded.splice(0);
      yield* fairShare.take({
        capacity: CONCURRENCY,
        groups: senders.size,
        running: () => [...held.values()].map(({ message }) => message.kind),
        lease: (limit, exceptKinds) => lease(limit, exceptKinds, context),
        wake: () => parts.wake('messages'),
      });
    },

    async run({ message, bytes, result }, { signal }) {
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
          unrecorded.push({ message, bytes, result });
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
