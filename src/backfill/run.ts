import { invalidOption } from '../common/check.ts';
import { untilAborted } from '../common/deadline.ts';
import { DEFAULT_TENANT } from '../common/tenant.ts';
import { describeStored } from '../providers/describe-stored.ts';
import { ApiClient } from '../providers/history/api-client.ts';
import type { History } from '../providers/history/history.ts';
import type { Fields } from '../providers/outline.ts';
import type { Provider } from '../providers/provider.ts';
import { type Coverage, findRecords, readCoverage } from '../store/events/backfill.ts';
import { deliveryOf } from '../store/events/event.ts';
import { Guard } from './guard.ts';
import type { BackfillOptions } from './options.ts';
import { type Candidate, candidateOf, type RecoveryParts } from './recover.ts';
import { type BackfillOutcome, type BackfillReport, type ListedEvent, NO_COUNTS } from './report.ts';

export interface RunParts extends RecoveryParts {
  readonly idMs: number;
}

export interface Task {
  readonly source: string;
  readonly provider: Provider;
  readonly history: History;
  readonly options: BackfillOptions;
  readonly signal: AbortSignal;
}

const DEFAULT_TIMEOUT_MS = 30_000;

/** Finding a rare source's first record may read every other source's. */
const COVERAGE_STEP_MS = 120_000;

/**
 * One backfill: goes through the provider's list, and recovers each event that has no record, one at a time.
 * It keeps no state but those records, so wherever the process dies, the next run finds exactly what is still missing.
 */
export class Run {
  readonly #parts: RunParts;
  readonly #task: Task;
  readonly #guard: Guard;
  #counts = NO_COUNTS;
  #reached: Date | undefined;
  #done = false;

  constructor(parts: RunParts, task: Task) {
    const { idMs, log, legacy } = parts;
    const { source, options } = task;
    this.#parts = parts;
    this.#task = task;
    this.#guard = new Guard({ source, force: options.force ?? false, hasLegacy: legacy.has(source), idMs, log });
  }

  get report(): BackfillReport {
    return { done: this.#done, counts: this.#counts, reached: this.#reached, warnings: [...this.#guard.warnings] };
  }

  async toEnd(): Promise<void> {
    const { db, log } = this.#parts;
    const { source, provider, history, options, signal } = this.#task;
    const apiKey = (options.apiKey as string).trim();
    const api = history.api(apiKey, options);
    const baseUrl = (options.baseUrl ?? api.baseUrl).replace(/\/+$/, '');
    const timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;

    const coverage = await db.withSlot((slot) =>
      slot.transaction(({ commit }) => commit(readCoverage(source)), { stepMs: COVERAGE_STEP_MS }),
    );
    const { lastDelivery } = coverage;
    const delivered: Fields = Object(lastDelivery && describeStored(deliveryOf(lastDelivery), provider)?.payload);
    const unsupported = history.unsupported?.(delivered);
    if (unsupported) throw invalidOption('backfill', unsupported);
    this.#guard.checkSince(options.since, coverage, history.keptDays(baseUrl));

    const client = new ApiClient(api, { apiKey, baseUrl, timeoutMs, signal, log });
    for await (const page of history.pages(client, options)) {
      const candidates = page.map((listed) => candidateOf(this.#parts, source, provider, listed));
      if (candidates.length > 0) await this.#takePage(candidates, coverage, delivered);
    }
    this.#done = true;
  }

  async #takePage(candidates: readonly Candidate[], coverage: Coverage, delivered: Fields): Promise<void> {
    const { source, history, options, signal } = this.#task;
    const ids = candidates.map(({ event }) => ({ tenant: event.tenant ?? DEFAULT_TENANT, source, id: event.id }));
    // A delivery may overtake this answer. The attempt's claim decides, as it does between two deliveries.
    const { finished, forgottenUntil } = await this.#parts.db.run(findRecords(source, ids));

    const take = async (candidate: Candidate, isFinished: boolean | null): Promise<BackfillOutcome> => {
      const { event, payload, isHandled } = candidate;
      // Other code may have dealt with an `unhandled` event, and a person with a `failed` one.
      if (isFinished !== null) return isFinished ? 'alreadyFinished' : 'alreadyStored';
      // The list holds types that the endpoint never asked for. A record would keep a later backfill from them.
      if (!isHandled || options.types?.includes(event.type) === false) return 'ignored';

      this.#guard.checkMissing(event.occurredAt, coverage, forgottenUntil);
      if (candidate.isKeyed) this.#guard.checkKeyed(event.occurredAt, coverage);
      const mismatch = payload && history.mismatch?.(payload, delivered);
      if (mismatch) this.#guard.refuse(mismatch);
      return options.dryRun ? candidate.predict() : candidate.recover();
    };
    for (const [index, candidate] of candidates.entries()) {
      signal.throwIfAborted();
      await this.#count(candidate.event, await take(candidate, finished[index] ?? null));
    }
  }

  async #count(event: ListedEvent, outcome: BackfillOutcome): Promise<void> {
    const { options, signal } = this.#task;
    const counts = { ...this.#counts, listed: this.#counts.listed + 1, [outcome]: this.#counts[outcome] + 1 };
    this.#counts = counts;
    this.#reached = event.occurredAt;
    // `onProgress` may itself be waiting for `stop`, which waits for this run.
    await untilAborted(Promise.resolve(options.onProgress?.({ event, outcome, counts })), signal);
  }
}
