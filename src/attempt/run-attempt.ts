import { isConflict } from '../drivers/sql-state.ts';
import { type Claim, claimEvent, type EventState, finishEvent, isFinished, type StoredState } from '../store/events.ts';
import { insertMessages } from '../store/messages.ts';
import type { Job, Outcome, Runtime } from './job.ts';
import { type Run, recordFailure } from './record-failure.ts';
import { runHandler } from './run-handler.ts';

const MAX_RERUNS = 3;

/**
 * The one path: claims an event, runs its handler and finishes it, in one transaction.
 *
 * If the process dies at any point before COMMIT, PostgreSQL drops the handler's writes, the messages and the claim
 * together. If it dies after, the event's row makes every later attempt a duplicate. This rejects only when the event's
 * fate could not be stored, or is unknown.
 *
 * `onRun` is called just before the handler, with the event's record if it has one.
 */
export function runAttempt(runtime: Runtime, job: Job, onRun?: (stored: StoredState | null) => void): Promise<Outcome> {
  const { event, route } = job;
  const handlerMs = typeof route === 'string' ? 0 : route.timeoutMs;

  return runtime.db.withSlot(async (slot) => {
    for (let reruns = 0; ; reruns++) {
      let run: Run | undefined;
      let addedMessages = false;
      try {
        const outcome = await slot.transaction<Outcome>(
          async (transaction) => {
            const claim = await transaction.run(claimEvent(event));
            const { token, stored } = claim;
            if (token === null || !isWanted(job, claim)) return leaveAlone(job, claim);

            if (typeof route === 'string') {
              const state: EventState = { status: 'skipped', reason: route, result: null };
              await transaction.commit(finishEvent(event, token, state));
              return { kind: 'settled', state };
            }

            run = { event, retry: route.retry, token, abandoned: transaction.signal };
            onRun?.(stored);
            const attempt = (stored?.attempts ?? 0) + 1;
            const { result, messages } = await runHandler(runtime, transaction, job, route, attempt);

            const state: EventState = { status: 'completed', reason: null, result };
            addedMessages = messages.length > 0;
            const outbox = addedMessages ? [insertMessages(messages, event)] : [];
            await transaction.commit(finishEvent(event, token, state), ...outbox);
            return { kind: 'settled', state };
          },
          { handlerMs },
        );
        if (addedMessages) runtime.onMessages();
        return outcome;
      } catch (error) {
        if (isConflict(error) && reruns < MAX_RERUNS) continue;
        if (!run) throw error;
        return await recordFailure(runtime.log, slot, run, error);
      }
    }
  });
}

function isWanted(job: Job, { stored }: Claim): boolean {
  if (job.by === 'worker') return stored?.status === 'pending' && stored.due;
  // In a rolling deploy, a process without the handler must not write over what one with it has stored.
  return job.route !== 'unhandled' || stored === null;
}

function leaveAlone(job: Job, { token, stored }: Claim): Outcome {
  if (stored === null) return { kind: 'busy' };
  const isRunningElsewhere = token === null && !isFinished(stored) && job.route !== 'unhandled';
  return isRunningElsewhere ? whileRunning(stored) : { kind: 'duplicate', state: stored };
}

/** What a copy of a running event may be told. An `unhandled` record is no help: if that run dies, it is forgotten. */
export function whileRunning(stored: StoredState | null): Outcome {
  if (stored === null || stored.reason === 'unhandled') return { kind: 'busy' };
  return { kind: 'duplicate', state: { status: 'pending', reason: null, result: null } };
}
