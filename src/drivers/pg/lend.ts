import type { PoolClient, QueryConfig, QueryResult, Submittable } from 'pg';
import { hasCode, ignore } from '../../common/errors.ts';
import { endsSession } from '../../common/sql-state.ts';
import type { Loan } from '../driver.ts';

type Callback = (error: unknown, result?: QueryResult) => void;

/** pg ends every custom query with a call to one of these. */
interface CustomQuery extends Submittable {
  handleError(...args: unknown[]): void;
  handleReadyForQuery(...args: unknown[]): void;
}

/** The client as a handler gets it: a `PoolClient` in every way, except that it cannot get around `loan`. */
export function lendClient(client: PoolClient, loan: Loan, lose: (error: unknown) => void): PoolClient {
  /** Takes every form that `client.query` does. */
  function query(request: unknown, ...rest: unknown[]): unknown {
    const { submit, text, cursor, callback: ownCallback } = Object(request);
    // pg-query-stream keeps its text on its cursor.
    const sql = typeof request === 'string' ? request : readable(text ?? cursor?.text);
    if (typeof submit === 'function') {
      loan.stream(sql, () => heedingLoss(submitAndWatch(client, request as CustomQuery, rest)));
      return request;
    }

    const values = typeof rest[0] === 'function' ? undefined : rest[0];
    const send = (allowed: string) => {
      if (allowed !== sql) return client.query(allowed);
      return typeof request === 'string'
        ? client.query(sql, values as unknown[])
        : client.query(configOf(request, sql, values));
    };
    const result = loan.query(sql, (allowed) => heedingLoss(send(allowed)));
    const callback = [...rest, ownCallback].find((argument): argument is Callback => typeof argument === 'function');
    if (!callback) return result;
    result
      .then((answer) => callback(null, answer), callback)
      .catch((error: unknown) => {
        // A callback that runs after a timeout has nobody to catch this for it, and it is already logged.
        if (!hasCode(error, 'transaction_ended')) throw error;
      });
    return undefined;
  }

  /** A statement prepared earlier and called by name alone could be COMMIT. */
  function readable(text: unknown): string {
    if (typeof text === 'string' && text) return text;
    throw loan.refuse('tx.query() needs the SQL text of each query, to keep the transaction whole.');
  }

  /** pg reports the server's last words to the running query, and the closed connection only later. */
  async function heedingLoss<T>(answer: Promise<T>): Promise<T> {
    try {
      return await answer;
    } catch (error) {
      if (endsSession(error)) lose(error);
      throw error;
    }
  }

  const refuse = (method: string) => () => {
    throw loan.refuse(`tx.${method}() is not allowed: hookonce opens and closes the connection.`);
  };

  const overrides: Record<PropertyKey, unknown> = {
    query,
    // Existing code often releases the client that it was given. We release this one.
    release: ignore,
    connect: refuse('connect'),
    end: refuse('end'),
    connection: undefined,
  };
  return new Proxy(client, {
    get: (target, key, receiver) =>
      Object.hasOwn(overrides, key) ? overrides[key] : Reflect.get(target, key, receiver),
  });
}

/** Submits a cursor, a stream or the like, and settles when the client is done with it. */
function submitAndWatch(client: PoolClient, request: CustomQuery, rest: unknown[]): Promise<void> {
  return new Promise((resolve, reject) => {
    const { handleError, handleReadyForQuery } = request;
    request.handleError = (...args) => {
      reject(args[0]);
      handleError.apply(request, args);
    };
    request.handleReadyForQuery = (...args) => {
      // Resolved afterwards, since this is where a query reports a row that it could not parse.
      handleReadyForQuery.apply(request, args);
      resolve();
    };
    Reflect.apply(client.query, client, [request, ...rest]);
  });
}

/** Named one by one, since the `sql` template libraries keep them in getters, which a spread would lose. */
function configOf(request: unknown, text: string, values: unknown): QueryConfig {
  const config = Object(request);
  const { name, rowMode, types } = config;
  return { ...config, name, rowMode, types, text, values: values ?? config.values, callback: undefined };
}
