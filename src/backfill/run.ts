import { invalidOption } from '../common/check.ts';
import { untilAborted } from '../common/deadline.ts';
import { DEFAULT_TENANT } from '../common/tenant.ts';
import { ApiClient } from '../providers/history/api-client.ts';
import type { History } from '../providers/history/history.ts';
import type { Provider } from '../providers/provider.ts';
import { findRecords } from '../store/events/backfill.ts';
import { Coverages } from './coverages.ts';
import { Guard } from './guard.ts';
import type { BackfillOptions } from './options.ts';
import { type Candidate, candidateOf, type RecoveryParts, type Target } from './recover.ts';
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

/**
 * One backfill: goes through the provider's list, and recovers each event that has no record, one at a time.
 * It keeps no state but those records, so wherever the process dies, the next run finds exactly what is still missing.
 */
export class Run {
  readonly #parts: RunParts;
  readonly #task: Task;
  readonly #target: Target;
  readonly #guard: Guard;
  readonly #coverages: Coverages;
  #counts = NO_COUNTS;
  #reached: Date | undefined;
  #done = false;

  constructor(parts: RunParts, task: Task) {
    const { db, idMs, log, legacy } = parts;
    const { source, provider, options } = task;
    this.#parts = parts;
    this.#task = task;
    this.#target = {
      source,
      provider,
      tenant: options.tenant === null ? DEFAULT_TENANT : (options.tenant ?? null),
      types: options.types,
    };
    this.#coverages = new Coverages(db, source, provider);
    this.#guard = new Guard({ source, force: options.force ?? false, hasLegacy: legacy.has(source), idMs, log });
  }

  get report(): BackfillReport {
    return { done: this.#done, counts: this.#counts, reached: this.#reached, warnings: [...this.#guard.warnings] };
  }

  async toEnd(): Promise<void> {
    const { log } = this.#parts;
    const { history, options, signal } = this.#task;
    const apiKey = (options.apiKey as string).trim();
    const api = history.api(apiKey, options);
    const baseUrl = (options.baseUrl ?? api.baseUrl).replace(/\/+$/, '');
    const timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;

    const coverage = await this.#coverages.of(this.#target.tenant);
    const unsupported = history.unsupported?.(coverage.delivered);
    if (unsupported) throw invalidOption('backfill', unsupported);
    this.#guard.checkSince(options.since, coverage, history.keptDays(baseUrl));

    const client = new ApiClient(api, { apiKey, baseUrl, timeoutMs, signal, log });
    for await (const page of history.pages(client, options)) {
      const candidates = page.map((listed) => candidateOf(this.#parts, this.#target, listed));
      if (candidates.length > 0) await this.#takePage(candidates);
    }
    this.#done = true;
  }

  async #takePage(candidates: readonly Candidate[]): Promise<void> {
    const { source, history, options, signal } = this.#task;
    const ids = candidates.map(({ tenant, event }) => ({ tenant, id: event.id }));
    // A delivery may overtake this answer. The attempt's claim decides, as it does between two deliveries.
    const { finished, forgottenUntil } = await this.#parts.db.run(findRecords(source, ids));
    await this.#checkNotAnotherTenants(candidates.filter((_, index) => finished[index] === null));

    const take = async (candidate: Candidate, isFinished: boolean | null): Promise<BackfillOutcome> => {
      const { event, tenant, payload, isHandled } = candidate;
      if (this.#target.tenant !== null && tenant !== this.#target.tenant) return 'ignored';
      // Other code may have dealt with an `unhandled` event, and a person with a `failed` one.
      if (isFinished !== null) return isFinished ? 'alreadyFinished' : 'alreadyStored';
      // The list holds types that the endpoint never asked for. A record would keep a later backfill from them.
      if (!isHandled || options.types?.includes(event.type) === false) return 'ignored';

      const coverage = await this.#coverages.of(tenant);
      this.#guard.checkMissing(event.occurredAt, coverage, forgottenUntil);
      if (candidate.isKeyed) this.#guard.checkKeyed(event.occurredAt, coverage);
      const mismatch = payload && history.mismatch?.(payload, coverage.delivered);
      if (mismatch) this.#guard.refuse(mismatch);
      return options.dryRun ? candidate.predict() : candidate.recover();
    };
    for (const [index, candidate] of candidates.entries()) {
      signal.throwIfAborted();
      await this.#count(candidate.event, await take(candidate, finished[index] ?? null));
    }
  }

  /** The default tenant has the records from before there were tenants, so its history would vouch for anyone's list. */
  async #checkNotAnotherTenants(missing: readonly Candidate[]): Promise<void> {
    const { source, provider, tenant } = this.#target;
    if (provider.tenancy !== 'route' || tenant !== DEFAULT_TENANT) return;
    // A redelivery goes to the endpoint, which knows its tenant.
    const ids = missing.filter(({ payload }) => payload).map(({ event }) => ({ tenant: null, id: event.id }));
    const { finished } = await this.#parts.db.run(findRecords(source, ids));
    if (finished.every((found) => found === null)) return;
    this.#guard.refuse('Listed events are on record under a tenant, and would run again without it. Check "tenant".');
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
