import { ignore } from '../../common/errors.ts';
import type { Session } from '../../guard/session.ts';
import type { Connection } from './connection.ts';
import {
  cancelledError,
  type Instance,
  intercept,
  markHandled,
  type Query,
  replaceText,
  type Statement,
  statementOf,
} from './internals.ts';
import { relayRows } from './rows.ts';

/** On a query from `sql.file`. In the global registry, since another copy of hookonce may have made the query. */
export const FILE_PATH: unique symbol = Symbol.for('hookonce.postgres-js.path.1');

const NOT_ALONE = 'Transaction control cannot be sent in a batch, a cursor or a stream. Send it as a query of its own.';

/** Called when the guard is done with a query, before its caller has the answer. */
export type OnEnd = (error?: unknown) => void;

/** Runs a handler's query through `session`, and settles it. */
export function sendQuery(instance: Instance, session: Session, query: Query, onEnd: OnEnd): void {
  try {
    readFileOf(query);
  } catch (error) {
    onEnd();
    query.reject(error);
    return;
  }
  markHandled(query);

  const connection = session.guard.connection as Connection;
  const { text, values, problem } = read(instance, query);
  let onAnswer: (result: unknown) => void = ignore;
  let onError: (error: unknown) => void = ignore;
  const rows = relayRows(instance, session.guard, query);
  // The guard would take the caller's next query for an overlap, if the caller had its answer first.
  const resolve = intercept(query, 'resolve', (result) => {
    if (rows.takesStream(result)) (query.fulfil ?? resolve)(result);
    else onAnswer(result);
  });
  const reject = intercept(query, 'reject', (error) => {
    connection.noteError(error);
    onError(error);
  });

  const send = (rewritten: string) =>
    new Promise((answered, failed) => {
      if (problem) throw problem.error;
      if (query.cancelled) throw cancelledError();
      if (rewritten !== text) {
        if (query.parts || query.cursorFn || query.streaming || query.onlyDescribe) throw session.refuse(NOT_ALONE);
        replaceText(query, rewritten);
      }
      onAnswer = answered;
      onError = failed;
      connection.send(query);
    });

  const answer = session.query(text, send, { values });
  answer.then(() => onEnd(), onEnd);
  rows.after(answer).then(resolve, reject);
}

/** Gives a query from `sql.file` its text. At once, so that the query stays in order with the handler's others. */
export function readFileOf(query: Query): void {
  if (!(FILE_PATH in query)) return;
  // Not imported, so that the drivers load on a runtime without files.
  query.strings = [process.getBuiltinModule('node:fs').readFileSync(query[FILE_PATH] as string, 'utf8')];
}

/** A query that cannot be built fails when the guard sends it, and so fails the attempt, as any other does. */
function read(instance: Instance, query: Query): Statement & { readonly problem?: { readonly error: unknown } } {
  try {
    return statementOf(instance, query);
  } catch (error) {
    return { text: '', values: [], problem: { error } };
  }
}
