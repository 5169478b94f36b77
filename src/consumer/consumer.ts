import type { EventShape, Provider } from '../providers/provider.ts';
import type { EventRecord } from './event-record.ts';
import type { EventOf, Handler, HandlerOptions, PatternOf } from './handler-types.ts';

export type ShapesOf<Sources> = {
  [Name in keyof Sources]: Sources[Name] extends Provider<infer Shape> ? Shape : never;
};

type NameOf<Shapes> = keyof Shapes & string;

/** `Shapes` gives each source its events, `Tx` is a handler's `tx`, and `Payloads` gives each outbox kind its payload. */
export interface Consumer<Shapes extends Record<keyof Shapes, EventShape>, Tx, Payloads> {
  /**
   * Registers the handler for a type, a list of types, `'prefix.*'` or `'*'`. Only the most specific match runs.
   * Registering one twice throws.
   */
  on<Source extends NameOf<Shapes>, Pattern extends PatternOf<Shapes[Source]>>(
    source: Source,
    type: Pattern | readonly Pattern[],
    handler: Handler<EventOf<Source, Shapes[Source], Pattern>, Tx, Payloads>,
  ): void;
  on<Source extends NameOf<Shapes>, Pattern extends PatternOf<Shapes[Source]>>(
    source: Source,
    type: Pattern | readonly Pattern[],
    options: HandlerOptions,
    handler: Handler<EventOf<Source, Shapes[Source], Pattern>, Tx, Payloads>,
  ): void;

  /** Answers one webhook request. Whatever goes wrong becomes a reply and a log line. */
  handle(source: NameOf<Shapes>, request: Request): Promise<Response>;

  /** Creates or updates hookonce's tables. Safe from many processes at once. Nothing else runs DDL. */
  migrate(): Promise<void>;

  /** Starts the worker, which retries events, sends the outbox and delivers alerts. */
  start(): Promise<void>;

  /** Stops the worker and waits for running work to finish. The pool stays open. */
  stop(): Promise<void>;

  /** Does all work that is due, then resolves: for cron, serverless and tests. */
  drain(): Promise<void>;

  readonly events: {
    /** What is stored about an event, or `undefined` if nothing is. */
    get<Source extends NameOf<Shapes>>(
      source: Source,
      id: string,
    ): Promise<EventRecord<Shapes[Source]['payload']> | undefined>;
  };
}
