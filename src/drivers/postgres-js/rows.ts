import { Readable, Writable } from 'node:stream';
import { HookonceError, ignore } from '../../common/errors.ts';
import { bindContext, inEmptyContext } from '../../guard/context.ts';
import type { TxGuard } from '../../guard/tx-guard.ts';
import { type Instance, intercept, type Query } from './internals.ts';

// Queries that hand out rows before they have ended: `forEach`, a cursor and COPY.

export interface RowRelay {
  /** Whether `result` is the stream of a COPY, which the caller needs before the query can end. */
  takesStream(result: unknown): boolean;
  /** What the caller gets in the end, given the connection's answer. */
  after(answer: Promise<unknown>): Promise<unknown>;
}

const NO_ROWS_EARLY: RowRelay = { takesStream: () => false, after: (answer) => answer };

/** How soon a cursor or a stream finds that another query is waiting, or that its handler has failed. */
const CHECK_MS = 10;

export function relayRows({ sql }: Instance, guard: TxGuard, query: Query): RowRelay {
  if (query.cursorFn) return relayCursor(guard, query, sql.CLOSE);
  if (query.streaming) return relayCopy(guard);
  return query.forEachFn ? relayForEach(query, query.forEachFn) : NO_ROWS_EARLY;
}

/** A throw in the callback is for the caller to catch. The query itself has succeeded. */
function relayForEach(query: Query, callback: (...args: unknown[]) => unknown): RowRelay {
  let thrown: { error: unknown } | undefined;
  query.forEachFn = (...args) => {
    try {
      if (!thrown) callback(...args);
    } catch (error) {
      thrown = { error };
    }
  };
  return {
    ...NO_ROWS_EARLY,
    after: (answer) => answer.then((result) => (thrown ? Promise.reject(thrown.error) : result)),
  };
}

/**
 * A cursor holds the connection, and the loop that reads it often sends queries, which used to take another. When one
 * is waiting, the remaining rows are read into memory.
 */
function relayCursor(guard: TxGuard, query: Query, close: object): RowRelay {
  let delivered: Promise<void> = Promise.resolve();
  let isStopped = false;
  let isCutOff = false;
  let readsAhead = false;
  let fetchNext: () => void = ignore;
  let timer: NodeJS.Timeout | undefined;
  const letAttemptEnd = guard.keepOpen(query);

  const check = () => {
    isCutOff = !guard.isOpen;
    readsAhead ||= guard.hasWaiting;
    if (isCutOff || readsAhead) fetchNext();
  };
  const deliver = bindContext(
    intercept(query, 'cursorFn', (rows) => {
      timer ??= repeat(check);
      delivered = delivered.then(async () => {
        isStopped ||= (await deliver(rows)) === close;
      });
      return new Promise((resolve) => {
        const answer = () => resolve(isStopped || isCutOff ? close : undefined);
        const stop = () => {
          isStopped = true;
        };
        void delivered.catch(stop).then(answer);
        fetchNext = answer;
        check();
      });
    }),
  );

  async function after(answer: Promise<unknown>): Promise<unknown> {
    await answer.catch(ignore);
    clearInterval(timer);
    await delivered.finally(letAttemptEnd);
    const result = await answer;
    if (isCutOff) throw cutOff();
    return result;
  }
  return { ...NO_ROWS_EARLY, after };
}

/** The connection drives the stream, and would run the caller's listeners outside its handler. */
function relayCopy(guard: TxGuard): RowRelay {
  const inCaller = bindContext((work: () => unknown) => work());
  let stream: Readable | Writable | undefined;
  let onEnd: (error?: Error) => void = ignore;
  let timer: NodeJS.Timeout | undefined;
  let readsAhead = false;

  function check(): void {
    if (stream instanceof Readable && !readsAhead && (guard.hasWaiting || !guard.isOpen || stream.destroyed)) {
      readsAhead = true;
      readWithoutPause(stream);
    }
    if (!guard.isOpen) stream?.destroy(cutOff());
  }

  function takesStream(result: unknown): boolean {
    if (!(result instanceof Readable || result instanceof Writable)) return false;
    stream = result;
    // An error fails the attempt, whether or not the caller listens for it.
    stream.on('error', ignore);
    const emit = stream.emit.bind(stream) as (...args: unknown[]) => boolean;
    stream.emit = (...args: unknown[]) => inCaller(() => emit(...args)) as boolean;
    if (result instanceof Writable) {
      const { _write: write, _final: final } = result;
      result._write = (chunk, encoding, done) =>
        write.call(result, chunk, encoding, (error) => inCaller(() => done(error)));
      result._final = (done) => {
        onEnd = done;
        final.call(result, ignore);
      };
    }
    timer = repeat(check);
    return true;
  }

  async function after(answer: Promise<unknown>): Promise<unknown> {
    try {
      const result = await answer;
      onEnd();
      return result;
    } catch (error) {
      stream?.destroy(error as Error);
      throw error;
    } finally {
      clearInterval(timer);
    }
  }
  return { takesStream, after };
}

/** postgres.js pauses its socket when `push` returns false, and resumes it in `_read`. */
function readWithoutPause(stream: Readable): void {
  const push = stream.push.bind(stream);
  stream.push = (chunk) => {
    if (!stream.destroyed) push(chunk);
    return true;
  };
  stream._read(0);
}

function repeat(check: () => void): NodeJS.Timeout {
  return inEmptyContext(() => setInterval(check, CHECK_MS));
}

function cutOff(): Error {
  return new HookonceError('transaction_ended', 'A cursor or a stream was closed, because its handler has failed.');
}
