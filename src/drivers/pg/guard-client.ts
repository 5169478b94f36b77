import { EventEmitter } from 'node:events';
import type { PoolClient } from 'pg';
import { ignore } from '../../common/errors.ts';
import { endsSession } from '../../common/sql-state.ts';
import type { Session } from '../../guard/session.ts';
import { isCursor, openCursor } from './cursor.ts';
import { answerWith, parseQuery } from './query-forms.ts';

/** `TxGuard.connection`, for every driver whose transaction is on a pg client. */
export interface Connection {
  readonly client: PoolClient;
  /** Aborts the transaction, because the connection is gone. */
  readonly onConnectionLost: (error: unknown) => void;
}

const NO_TEXT = 'A query in a handler needs its SQL text, to keep the transaction whole. A name alone is not enough.';

/** The client as a handler gets it: a `PoolClient` in every way, except that it cannot get around `session`. */
export function guardClient({ client, onConnectionLost }: Connection, session: Session): PoolClient {
  // Listeners and members that the handler's code adds stay on this object, and so end with it.
  const guarded: PoolClient = Object.create(client);
  Reflect.apply(EventEmitter, guarded, []);
  const passOnNotice = (notice: unknown) => guarded.emit('notice', notice);
  // pg reports a fatal error from the server to the running query, and the closed connection only later.
  const abortIfDisconnected = (error: unknown) => endsSession(error) && onConnectionLost(error);

  function query(...args: unknown[]): unknown {
    const form = parseQuery(args);
    // A statement that was prepared earlier could be COMMIT.
    if (!form.sql && args[0] !== '' && Object(args[0]).text !== '') throw session.refuse(NO_TEXT);

    async function send(sql: string): Promise<unknown> {
      const wantsNotices = guarded.listenerCount('notice') > 0;
      if (wantsNotices) client.on('notice', passOnNotice);
      try {
        return await form.send(client, sql);
      } catch (error) {
        abortIfDisconnected(error);
        throw error;
      } finally {
        if (wantsNotices) client.off('notice', passOnNotice);
      }
    }

    const { sql, values, custom } = form;
    if (!custom) return answerWith(form, session.query(sql, send, { values }));
    if (!isCursor(custom))
      return answerWith(
        form,
        session.stream(sql, () => send(sql)),
      );
    openCursor(custom, sql, client, session, abortIfDisconnected);
    return custom;
  }

  const refuse = (method: string) => () => {
    throw session.refuse(`${method}() is not allowed on a handler's client: hookonce opens and closes the connection.`);
  };

  // Existing code often releases the client that it was given. We release this one.
  return Object.assign(guarded, {
    query,
    release: ignore,
    connect: refuse('connect'),
    end: refuse('end'),
    connection: undefined,
  });
}
