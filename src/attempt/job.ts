import type { Logger } from '../common/log.ts';
import type { Database } from '../store/database.ts';
import type { EventState, RawEvent, SkipReason } from '../store/events.ts';
import type { RetryPolicy } from './retry.ts';

/** What attempts need from the consumer that they run in. */
export interface Runtime {
  readonly db: Database;
  readonly log: Logger;
  readonly outboxKinds: ReadonlySet<string>;
  /** Called after a commit that added messages. Only a hint: polling finds them too. */
  readonly onMessages: () => void;
}

/** A registered handler, with its options settled. */
export interface Route {
  readonly handler: (context: object) => unknown;
  readonly retry: RetryPolicy;
  readonly timeoutMs: number;
}

/** One event to be attempted, whoever asks. */
export interface Job {
  readonly event: RawEvent;
  /** The handler, or the reason for which the event is skipped instead. */
  readonly route: Route | SkipReason;
  /** The event as the handler gets it. Each call gives a fresh one, since a handler may change it and be run again. */
  readonly open: () => object;
  /** A delivery runs any unfinished event. The worker runs only one that is `pending` and due. */
  readonly by: 'delivery' | 'worker';
}

export type Outcome =
  /** This attempt gave the event its state. */
  | { readonly kind: 'settled'; readonly state: EventState }
  /** The event was on record already, and this attempt left it alone. */
  | { readonly kind: 'duplicate'; readonly state: EventState }
  /** The handler did not succeed. That is stored, and the event is `pending`. */
  | { readonly kind: 'retrying' | 'postponed' }
  /** Another attempt is running, and nothing durable says that the event will be finished. */
  | { readonly kind: 'busy' };
