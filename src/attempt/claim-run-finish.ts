/*
 * Start reading here. The words:
 * - An event is *finished* once it is `completed`, or `skipped` for any reason but the lack of a handler. Nothing runs a
 *   finished event again. A `pending` or `failed` one can still be run.
 * - A *run* is one call of the handler. An *attempt* is one try at the event, as counted for retries. It can take
 *   several runs, since a run that was rolled back for a conflict is repeated at once.
 * - An event's *keys* are those of its handler's options `once`, `lock` and `latest`. Each has an advisory lock.
 * - A *cut-over* is a change in how a source's events are identified: it gains tenants, or a new id rule. On a first
 *   reading, pass over the calls of `earlier.*`. They act only after a cut-over, or while a team's old code still runs.
 */
import { setMaxListeners } from 'node:events';
import { tenantField } from '../common/tenant.ts';
import type { Query } from '../store/db/query.ts';
import type { Transaction } from '../store/db/transaction.ts';
import { addAliases } from '../store/events/aliases.ts';
import { type Claim, claimEvents, type Finish, finishEvents } from '../store/events/claims.ts';
import { isPayloadStored } from '../store/events/cut-overs.ts';
import { completed, type EventState, isFinished, PENDING, type StoredState, skipped } from '../store/events/event.ts';
import { recordLatest, takeOnceKey } from '../store/events/keys.ts';
import { noteLegacyCompletion } from '../store/events/replays.ts';
import { noteSkip } from '../store/events/subjects.ts';
import type { NewMessage } from '../store/messages/queue.ts';
import { copyOf, differingCopies } from './copies.ts';
import { decideByKeys } from './decide-by-keys.ts';
import * as earlier from './earlier-records.ts';
import { runIfLatest } from './if-latest.ts';
import { type Blocked, type Job, mayRunFor, type Outcome, type Runtime } from './job.ts';
import type { Run } from './record-failure.ts';
import {
  type CommitAction,
  callbacksIn,
  messagesIn,
  type RunningHandler,
  resultText,
  runHandler,
} from './run-handler.ts';

/** After this long, a batch's transaction starts no further handler, and commits what it has. */
export const MAX_BATCH_MS = 1000;

/** How far a transaction got, for whoever has to deal with its failure. */
export interface Progress {
  /** The last handler that began. */
  run?: Run;
  /** No handler is running, and the final writes come next. */
  isCommitting?: boolean;
  /** The commit adds outbox messages that have no delay, so the worker is to be woken. */
  addsDueMessages?: boolean;
}

/** What becomes of one event, and what must be committed for that to be true. */
interface EventResult {
  readonly outcome: Outcome | Blocked;
  readonly finish?: Finish;
  readonly keyWrites?: readonly Query<unknown>[];
}

/**
 * Every delivery, retry and backfill runs its event through this function, in one transaction:
 *
 * 1. Claim: try the event's advisory lock, then read its row. Stop if the event is finished, or running elsewhere.
 * 2. Run the handler. `guard/` sends all of its queries into this transaction, and keeps it from committing.
 * 3. Finish: write the event's row, its keys and its messages, and COMMIT. That write raises if another attempt has
 *    finished the event first: the primary key stops a second insert, and an update matches only an unfinished row.
 *    So it is this step, not the lock, that makes an event take effect once.
 *
 * If the process dies at any point before COMMIT, PostgreSQL drops the handlers' writes, the messages, the keys and the
 * claims together. If it dies after, each event's row makes every later attempt a duplicate.
 *
 * `jobs` has one event unless the handler has `batch`. Resolves to the outcomes of those that were reached, which is
 * none if records from before a cut-over had to be moved first.
 */
export async function claimRunFinish(
  runtime: Runtime,
  transaction: Transaction<unknown>,
  jobs: readonly Job[],
  progress: Progress,
): Promise<(Outcome | Blocked)[]> {
  // Above READ COMMITTED, the key locks come first, so that the snapshot shows what their last holder committed.
  const locksNotTaken = await transaction.lockBeforeSnapshot(jobs.flatMap(({ keys }) => keys.locks));
  const answer = await transaction.run(claimEvents(jobs, earlier.changesOf((jobs[0] as Job).provider)));
  const claimsAsRead = Array.isArray(answer) ? answer : [answer];
  const verdicts = jobs.map((job, index) => earlier.judgeClaim(runtime, job, claimsAsRead[index] as Claim));
  const moves = verdicts.flatMap((verdict) => verdict.moves);
  if (moves.length > 0 && (await earlier.makeMoves(transaction, moves))) {
    for (const [index, job] of jobs.entries())
      await earlier.reportIfMergedWithAnother(runtime, transaction, job, verdicts[index] as earlier.Verdict);
    return [];
  }
  const claims = earlier.withTenantLeftInDoubt((jobs[0] as Job).event.tenant, claimsAsRead);
  const start = performance.now();
  let hasChangedSettings = false;

  async function runEvent(job: Job, claim: Claim, verdict: earlier.Verdict): Promise<EventResult> {
    // Only a claim that was won has this id. The finish checks by it that it is still in the transaction that claimed.
    const { token: transactionId, cutOver, writtenUnder, stored } = claim;
    if (!transactionId || !shouldRun(job, claim)) return { outcome: outcomeWithoutRun(job, claim) };
    if (earlier.hasBeenMoved(job, claim)) return { outcome: { kind: 'duplicate', state: PENDING } };
    if (earlier.mayHaveMoved(job, claim) && !(await transaction.run(isPayloadStored(job.event))))
      return { outcome: { kind: 'blocked' } };
    if (mayBeAnotherEvent(job, claim) && (await differsFromItsRow(transaction, job)))
      return { outcome: { kind: 'blocked' } };
    const heldLock = job.heldLock ?? claim.keys?.busy ?? job.keys.locks.find((lock) => locksNotTaken.includes(lock));
    const decision = decideByKeys(job, claim.keys, heldLock);
    if (decision.kind === 'blocked') return { outcome: decision };
    if (decision.kind === 'skip') return finishWith(job, claim, { kind: 'settled', state: skipped(decision.reason) });

    const { event } = job;
    const { route, tied } = decision;
    const writer = { tenant: event.tenant, event, cutOver, writtenUnder, isConfirmed: stored?.isConfirmed };
    progress.run = { job, route, cutOver, transactionId, abandoned: transaction.signal };
    job.onRun?.(stored ?? null);
    if (verdict.isUnknown && !writer.isConfirmed) throw earlier.unknownHistory('This event, or its key,');
    // While a team's old webhook code still runs, the event is also claimed in that code's table.
    const legacy = runtime.legacy.get(event.source);
    if (legacy && !(await earlier.claimInLegacyTable(legacy, transaction, job, writer))) {
      const result = finishWith(job, claim, { kind: 'duplicate', state: completed(null) });
      return { ...result, keyWrites: [...(result.keyWrites ?? []), noteLegacyCompletion(event)] };
    }

    const about = { source: event.source, eventId: event.id, ...tenantField(event.tenant) };
    const attempt = (stored?.attempts ?? 0) + 1;
    const eventContext = async (running: RunningHandler) => ({
      event: await job.eventForHandler(),
      attempt,
      tied,
      ifLatest: (key: unknown, work: unknown) => runIfLatest(running, job, key, work),
    });
    const options = { about, needs: route.needs, writer, eventContext };
    const { returned, commitActions, guard } = await runHandler(runtime, transaction, options, route.handler);
    hasChangedSettings = jobs.length > 1 && guard.hasChangedSettings;
    const state = completed(resultText(runtime, about, returned));
    let messages = messagesIn(commitActions);
    if (earlier.mayHaveEarlierMessages(writer, messages))
      messages = await earlier.withoutEarlierMessages(runtime, transaction, writer, messages);
    const outcome = { kind: 'settled', state, callbacks: callbacksIn(commitActions, about) } as const;
    return finishWith(job, claim, outcome, commitActions, messages);
  }

  // Each handler adds a listener to the signal, and past ten Node would warn of a leak.
  if (jobs.length > 1) setMaxListeners(0, transaction.signal);
  const results: EventResult[] = [];
  for (const [index, job] of jobs.entries()) {
    results.push(await runEvent(job, claims[index] as Claim, verdicts[index] as earlier.Verdict));
    // A role or a setting that one handler has set must not apply to the next.
    if (hasChangedSettings || performance.now() - start > MAX_BATCH_MS) break;
  }

  progress.isCommitting = true;
  const finishes = results.flatMap(({ finish }) => finish ?? []);
  progress.addsDueMessages = finishes.some(({ messages }) => messages.some(({ delayMs }) => delayMs === 0));
  if (finishes.length > 0) {
    // All claims that were won have the same transaction id and cut-over, so any of them serves.
    await transaction.commit(
      finishEvents(claims.find(({ token }) => token) as Claim, finishes),
      ...results.flatMap(({ keyWrites = [] }) => keyWrites),
    );
  }
  return results.map(({ outcome }) => outcome);
}

/** The writes that give an event the state in `outcome`. `commitActions` is given only if its handler has run. */
function finishWith(
  { event, keys, by }: Job,
  claim: Claim,
  outcome: Extract<Outcome, { state: EventState }>,
  commitActions?: readonly CommitAction[],
  messages: readonly NewMessage[] = [],
): EventResult {
  const { state } = outcome;
  // The `once` key stays free unless the handler ran. The handler may have taken it already, by calling `hooks.once`.
  const hasRun = commitActions !== undefined;
  const handlerTookKey = commitActions?.some(({ onceKey }) => onceKey === keys.once);
  const takesKey = keys.once !== undefined && hasRun && !handlerTookKey;
  const once = takesKey ? [takeOnceKey(keys.once, { ...claim, tenant: event.tenant, event })] : [];
  const latest = recordLatest(event, keys.latest, claim.keys?.latest, claim, state.status === 'completed');
  const aliases = addAliases([{ event, aliases: keys.contentIds }]);
  // For the event's record: the `once` key that was taken, or the id of the newer event.
  const skippedFor = state.reason === 'once' ? keys.once : state.reason === 'stale' && claim.keys?.latest?.lastId;
  return {
    outcome,
    finish: { event, isStored: by === 'worker', wasWaiting: isWaiting(claim), state, messages },
    keyWrites: [...latest, ...once, ...aliases, ...(skippedFor ? [noteSkip(event, skippedFor)] : [])],
  };
}

/**
 * Whether the unfinished row under this delivery's id may hold a different event, as it can where ids are derived from
 * the content or are not signed. A delivery that differs must not run in place of the stored event, nor replace it.
 */
function mayBeAnotherEvent({ by, provider, isFirstStored }: Job, claim: Claim): boolean {
  return by === 'delivery' && provider.mayShareIds && !isFirstStored && isWaiting(claim);
}

function isWaiting({ stored }: Claim): boolean {
  return stored?.status === 'pending' || stored?.status === 'failed';
}

async function differsFromItsRow(transaction: Transaction<unknown>, { provider, event }: Job): Promise<boolean> {
  return (await differingCopies(transaction, [copyOf(provider, event)])).length > 0;
}

function shouldRun(job: Job, { stored }: Claim): boolean {
  if (stored && lacksHandler(job, stored)) return false;
  return job.by === 'delivery' || (stored?.status === 'pending' && stored.due);
}

/** In a rolling deploy, a process with no handler for a stored event, or only a wider one, must leave it to the others. */
function lacksHandler({ route }: Job, { handler }: StoredState): boolean {
  return typeof route === 'string' ? route === 'unhandled' : !mayRunFor(route, handler);
}

function outcomeWithoutRun(job: Job, { token, stored }: Claim): Outcome {
  // The claim was lost to an attempt that has not committed a row yet.
  if (!stored) return { kind: 'busy' };
  const isRunningElsewhere = !token && !isFinished(stored) && job.route !== 'unhandled';
  return isRunningElsewhere ? whileRunning(stored) : { kind: 'duplicate', state: stored };
}

/**
 * The outcome for a second delivery of an event that is running. It is acknowledged only if the event would not be
 * forgotten should that run die: a `pending` row is retried and a `failed` one has had its alert, but nobody looks at
 * a row that was skipped as `unhandled`.
 */
export function whileRunning(stored: StoredState | null): Outcome {
  if (stored === null || stored.reason === 'unhandled') return { kind: 'busy' };
  return { kind: 'duplicate', state: PENDING };
}
