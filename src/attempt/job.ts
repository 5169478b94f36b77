import type { Logger } from '../common/log.ts';
import type { Observers } from '../common/observers.ts';
import type { HandlerNeeds } from '../guard/statement-runner.ts';
import type { Provider } from '../providers/provider.ts';
import type { Database } from '../store/db/database.ts';
import type { EventState, RawEvent, SkipReason, StoredState } from '../store/events/event.ts';
import type { Keys } from '../store/events/keys.ts';
import type { AfterCommit, Callbacks } from '../schedule/after-commit.ts';
import type { KeyFunctions } from './keys.ts';
import type { Legacy } from '../store/events/legacy-table.ts';
import type { StandardSchema } from '../routing/payload.ts';
import type { Quarantine } from '../schedule/quarantine.ts';
import type { StrictTransactions } from './rerun.ts';
import type { RetryPolicy } from '../common/retry.ts';
import type { Interceptor } from './run-handler.ts';

/** What attempts need from the consumer that they run in. */
export interface Runtime {
  readonly db: Database;
  readonly log: Logger;
  readonly observers: Observers;
  readonly interceptors: ReadonlySet<Interceptor>;
  /** In a test's copy of a consumer: the original's database. Its `once` and `current` then work in the copy. */
  readonly copiedFrom: ReadonlySet<Database>;
  readonly afterCommit: AfterCommit;
  readonly strict: StrictTransactions;
  readonly outboxKinds: ReadonlySet<string>;
  readonly quarantine: Quarantine;
  /** By source. */
  readonly legacy: ReadonlyMap<string, Legacy>;
  /** Called after a commit that gave the worker something to do. Only a hint: polling finds that too. */
  readonly wake: (work: 'events' | 'messages') => void;
}

/** A registered handler, with its options settled. */
export interface Route extends KeyFunctions {
  /** The name that it was registered under: a type, `prefix.*` or `*`. */
  readonly pattern: string;
  readonly handler: (context: object) => unknown;
  readonly mode: 'inline' | 'deferred';
  /** How many events may share a transaction. */
  readonly batch: number;
  readonly needs: HandlerNeeds;
  readonly payload?: StandardSchema;
  readonly retry: RetryPolicy;
  readonly timeoutMs: number;
}

/** One of the worker's places. Its events share transactions only with each other, one transaction at a time. */
export interface Place {
  /** Unlike any lock's. */
  readonly name: string;
  /** Fires when no more work should start. */
  readonly end: AbortSignal;
}

/** One event to be attempted, whoever asks. */
export interface Job {
  readonly event: RawEvent;
  readonly provider: Provider;
  /** The handler, or the reason for which the event is skipped instead. */
  readonly route: Route | SkipReason;
  readonly keys: Keys;
  /**
   * The event as the handler gets it. Each call gives a fresh one, since a handler may change it and be run again.
   * It rejects if the event cannot be run, which fails the attempt.
   */
  readonly open: () => Promise<object>;
  /** A delivery runs any unfinished event. The worker runs only one that is `pending` and due. */
  readonly by: 'delivery' | 'worker';
  readonly place?: Place;
  /** Called just before the handler, with the event's record if it has one. */
  readonly onRun?: (stored: StoredState | null) => void;
  /** Told why the attempt failed, before that is stored. */
  readonly onFailure?: (error: unknown) => void;
}

/** Another transaction holds one of the attempt's locks. Nothing was run, and nothing stored. */
export interface Blocked {
  readonly kind: 'blocked';
  readonly lock: string;
}

export type Outcome =
  /** This attempt gave the event its state. */
  | { readonly kind: 'settled'; readonly state: EventState; readonly callbacks?: Callbacks | undefined }
  /** The event was on record already, and this attempt left it alone. */
  | { readonly kind: 'duplicate'; readonly state: EventState }
  /** The handler did not succeed. That is stored, and the event is `pending`. */
  | { readonly kind: 'retrying' | 'postponed' }
  /** Another attempt is running, and nothing durable says that the event will be finished. */
  | { readonly kind: 'busy' };
