import { describeError } from '../common/describe-error.ts';
import { ignore } from '../common/errors.ts';
import type { AttemptOutcome, Observer, SendOutcome, Watch } from '../common/observers.ts';
import { storableName } from '../store/db/text.ts';

type Attributes = Record<string, string | number | undefined>;

interface Span {
  setAttribute(key: string, value: string): unknown;
  setStatus(status: { code: number; message: string }): unknown;
  recordException(exception: { name: string; message: string; stack?: string }): void;
  end(): void;
}

interface SpanOptions {
  kind: number;
  attributes: Attributes;
}

/** The part of OpenTelemetry's `Tracer` that is used, so that this compiles without it. */
export interface Tracer {
  startActiveSpan(name: string, options: SpanOptions, work: (span: Span) => void): unknown;
}

// Values of OpenTelemetry's `SpanKind` and `SpanStatusCode`.
const PRODUCER = 3;
const CONSUMER = 4;
const ERROR = 2;

type Outcome = AttemptOutcome | SendOutcome;

/** `Skip` and `RetryLater` are thrown too, but are the user's decisions. */
const FAILURES: readonly Outcome[] = ['retrying', 'failed', 'unknown'];

export function spanObserver(tracer: Tracer, consumer: string): Observer {
  return {
    attempt: ({ tenant, source, eventId, type, pattern, attempt, by }) =>
      watchInSpan(tracer, `process ${source} ${pattern}`, {
        kind: CONSUMER,
        attributes: {
          'hookonce.consumer': consumer,
          ...(tenant && { 'hookonce.tenant': tenant }),
          'hookonce.source': source,
          'hookonce.type': pattern,
          // As they are recorded, which bounds their length.
          'hookonce.event.id': storableName(eventId),
          'hookonce.event.type': storableName(type),
          'hookonce.attempt': attempt,
          'hookonce.trigger': by,
        },
      }),

    send: ({ tenant, id, kind, attempt, source, eventId }) =>
      watchInSpan(tracer, `send ${kind}`, {
        kind: PRODUCER,
        attributes: {
          'hookonce.consumer': consumer,
          ...(tenant && { 'hookonce.tenant': tenant }),
          'hookonce.kind': kind,
          'hookonce.message.id': id,
          'hookonce.attempt': attempt,
          'hookonce.source': source ?? undefined,
          'hookonce.event.id': eventId ?? undefined,
        },
      }),
  };
}

function watchInSpan(tracer: Tracer, name: string, options: SpanOptions): Watch<Outcome> {
  let span: Span | undefined;

  function around(start: () => void): void {
    tracer.startActiveSpan(name, options, (active) => {
      span = active;
      start();
    });
  }

  return {
    around,
    end({ outcome, error }) {
      // It ended before the user's code, as with a payload that does not fit its schema.
      if (!span) around(ignore);
      span?.setAttribute('hookonce.outcome', outcome);
      if (span && FAILURES.includes(outcome)) markFailed(span, error);
      span?.end();
    },
  };
}

/** The error itself is not handed over, since its other properties often hold credentials. */
function markFailed(span: Span, error: unknown): void {
  const { message, code, stack } = describeError(error);
  const name = error instanceof Error ? error.name : '_OTHER';
  span.setAttribute('error.type', code ?? name);
  span.setStatus({ code: ERROR, message });
  span.recordException({ name, message, stack });
}
