import type { PoolClient, QueryConfig, Submittable } from 'pg';
import { hasCode } from '../../common/errors.ts';
import { bindContext } from '../../guard/context.ts';
import { handled } from '../../guard/joining.ts';

type Callback = (error: unknown, result?: unknown) => void;

/** pg ends every custom query with a call to one of these. */
export interface CustomQuery extends Submittable {
  callback?: Callback | undefined;
  handleError(...args: unknown[]): void;
  handleReadyForQuery(...args: unknown[]): void;
}

/** A call of `client.query`, whichever of its forms it took. */
export interface QueryForm {
  /** Empty for a prepared statement that is called by name alone. */
  readonly sql: string;
  readonly values: unknown;
  readonly callback: Callback | undefined;
  /** A cursor, a stream or the like. */
  readonly custom: CustomQuery | undefined;
  isSent: boolean;
  /** Sends the query with `sql` as its text, and settles when `client` is done with it. */
  send(client: PoolClient, sql: string): Promise<unknown>;
}

/** The methods through which pg hands a custom query its answers. */
const HANDLERS = [
  'handleRowDescription',
  'handleDataRow',
  'handlePortalSuspended',
  'handleEmptyQuery',
  'handleCommandComplete',
  'handleCopyInResponse',
  'handleCopyData',
  'handleError',
  'handleReadyForQuery',
];

export function parseQuery([request, ...rest]: unknown[]): QueryForm {
  const config = Object(request);
  // pg-query-stream keeps its text on its cursor.
  const text = typeof request === 'string' ? request : (config.text ?? config.cursor?.text);
  const values = (typeof rest[0] === 'function' ? undefined : rest[0]) ?? config.values;
  const custom: CustomQuery | undefined = typeof config.submit === 'function' ? config : undefined;
  // pg calls these in the context of its socket. A query that one of them makes would then miss the transaction.
  for (const name of custom ? HANDLERS : []) config[name] &&= bindContext(config[name].bind(custom));

  const form: QueryForm = {
    sql: typeof text === 'string' ? text : '',
    values,
    custom,
    callback: [...rest, config.callback].find((argument) => typeof argument === 'function'),
    isSent: false,
    async send(client, sql) {
      form.isSent = true;
      if (custom) return submitAndWatch(client, custom, rest);
      if (sql !== form.sql) return client.query(sql);
      return typeof request === 'string' ? client.query(sql, values) : client.query(configOf(config, values));
    },
  };
  return form;
}

/** Gives the caller `answer` in the form that it chose, and returns what `client.query` would. */
export function answerWith(form: QueryForm, answer: Promise<unknown>): unknown {
  const { custom, callback } = form;
  if (custom) {
    answer.catch((error: unknown) => {
      if (form.isSent) return;
      custom.callback ??= callback;
      custom.handleError(error);
    });
    return custom;
  }
  if (!callback) return handled(answer);
  answer
    .then((result) => callback(null, result), callback)
    .catch((error: unknown) => {
      // A callback has nobody to catch a refusal that it throws on, and the attempt reports that already.
      if (!hasCode(error, 'transaction_ended', 'transaction_control')) throw error;
    });
  return undefined;
}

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

/** Copies members by name, since `sql` template libraries keep them in getters, which a spread would lose. */
function configOf(config: QueryConfig & { rowMode?: string }, values: unknown): QueryConfig {
  const { name, rowMode, types, text } = config;
  return { ...config, name, rowMode, types, text, values, callback: undefined } as QueryConfig;
}
