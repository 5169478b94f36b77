import { EventEmitter } from 'node:events';
import type { Connection, PoolClient } from 'pg';
import { hasMethods } from '../../common/check.ts';
import type { Session } from '../../guard/session.ts';
import type { CustomQuery } from './query-forms.ts';

type Message = [method: string, args: unknown[]];

/** The messages of the wire protocol that pg-cursor writes, apart from Flush and Sync. */
const MESSAGES = ['parse', 'bind', 'describe', 'execute', 'close'];
const ANSWERS = [
  'handleRowDescription',
  'handleDataRow',
  'handlePortalSuspended',
  'handleCommandComplete',
  'handleEmptyQuery',
];

/** Whether `request` is a pg-cursor, or a pg-query-stream around one. */
export function isCursor(request: CustomQuery): boolean {
  const cursor = Object(request).cursor ?? request;
  return hasMethods(cursor, 'read', 'close') && '_portal' in cursor;
}

/**
 * Runs a cursor without holding the connection between its reads, so that the loop which reads it can send queries, as
 * it could on a pool. Each read becomes a query of its own. That works because a portal lasts as long as its
 * transaction.
 */
export function openCursor(
  cursor: CustomQuery,
  sql: string,
  client: PoolClient,
  session: Session,
  onError: (error: unknown) => void,
): void {
  const letAttemptEnd = session.keepAttemptOpen(sql);
  const connection = new EventEmitter();
  const messages: Message[] = [];
  let hasFailed = false;

  async function send(isLast: boolean): Promise<void> {
    const batch = messages.splice(0);
    const exchange = () => exchangeMessages(client, batch, { sql, cursor, connection });
    try {
      if (!hasFailed) await session.query(sql, exchange, { isCursor: true, isCleanup: isLast });
    } catch (error) {
      onError(error);
      if (!hasFailed) {
        hasFailed = true;
        cursor.handleError(error);
      }
    }
    if (isLast || hasFailed) letAttemptEnd();
    if (isLast && !hasFailed) cursor.handleReadyForQuery();
    if (isLast) connection.emit('readyForQuery');
  }

  for (const method of MESSAGES) Object(connection)[method] = (...args: unknown[]) => messages.push([method, args]);
  // The cursor listens for the answer only after it has asked and, after an error, only once its reader has called
  // `close`.
  const sync = () => (hasFailed ? setImmediate : queueMicrotask)(() => void send(true));
  Object.assign(connection, { flush: () => void send(false), sync });
  // `client.query` would give it the pool's type parsers.
  Object(Object(cursor)._result)._types ??= Object(client)._types;
  cursor.submit(connection as Connection);
}

/** Writes the messages and a Sync, and passes the answers on to the cursor. */
function exchangeMessages(
  client: PoolClient,
  messages: readonly Message[],
  { sql, cursor, connection }: { sql: string; cursor: CustomQuery; connection: EventEmitter },
): Promise<void> {
  const passOnNoData = () => connection.emit('noData');
  return new Promise<void>((resolve, reject) => {
    const query = {
      text: sql,
      // Replaced by pg when the pool has a `query_timeout`.
      callback: (error?: unknown) => (error ? reject(error) : resolve()),
      submit(wire: Connection) {
        wire.on('noData', passOnNoData);
        for (const [method, args] of messages) Reflect.apply(Object(wire)[method], wire, args);
        wire.sync();
      },
      handleError: (error: unknown) => query.callback(error),
      handleReadyForQuery: () => query.callback(),
    };
    for (const name of ANSWERS) Object(query)[name] = Object(cursor)[name];
    client.query(query);
  }).finally(() => client.connection?.off('noData', passOnNoData));
}
