import type { Connection, PoolClient, Submittable } from 'pg';
import type { Answer, Statement } from '../driver.ts';

export interface Sent {
  readonly answers: Answer[];
  /** The command tag of the last statement. */
  readonly lastCommand: string;
}

/** pg-native has no wire to write to, and a client in pipeline mode refuses custom queries. */
export function sendsInOneRoundTrip(client: PoolClient): boolean {
  return Boolean(client.connection) && !Object(client).pipeline;
}

/** Runs our statements in order, stopping at the first error, without the pool's type parsers. */
export function sendStatements(client: PoolClient, statements: readonly Statement[]): Promise<Sent> {
  if (!sendsInOneRoundTrip(client)) return sendOneByOne(client, statements);
  return new Promise((resolve, reject) => {
    client.query(new RoundTrip(statements, (error, sent) => (sent ? resolve(sent) : reject(error))));
  });
}

async function sendOneByOne(client: PoolClient, statements: readonly Statement[]): Promise<Sent> {
  const answers: Answer[] = [];
  let lastCommand = '';
  const types = { getTypeParser: () => String };
  for (const { text, values } of statements) {
    const { rows, command } = await client.query({ text, values: toPgValues(values), rowMode: 'array', types });
    answers.push(rows[0]?.[0] ?? null);
    lastCommand = command;
  }
  return { answers, lastCommand };
}

function toPgValues(values: Statement['values']): (string | Buffer | null)[] {
  return values.map((value) =>
    value instanceof Uint8Array ? Buffer.from(value.buffer, value.byteOffset, value.byteLength) : value,
  );
}

/**
 * Several unnamed statements under one Sync. After an error the server skips the rest, so a claim cannot run without
 * its BEGIN, nor a COMMIT without its finish. Every value is already text or bytes: none can fail to encode halfway.
 * pg calls the `handle…` methods as the answers arrive.
 */
class RoundTrip implements Submittable {
  /** Read by tracing libraries. */
  readonly text: string;
  /** Replaced by pg when the pool has a `query_timeout`. */
  callback: (error: Error | null, sent?: Sent) => void;
  readonly #statements: readonly Statement[];
  readonly #answers: Answer[] = [];
  #answer: Answer = null;
  #lastCommand = '';

  constructor(statements: readonly Statement[], callback: RoundTrip['callback']) {
    this.text = statements.map(({ text }) => text).join('; ');
    this.callback = callback;
    this.#statements = statements;
  }

  submit(connection: Connection): void {
    connection.stream.cork?.();
    for (const { text, values } of this.#statements) {
      connection.parse({ name: '', text, types: [] }, true);
      connection.bind({ values: toPgValues(values) }, true);
      connection.execute({}, true);
    }
    connection.sync();
    connection.stream.uncork?.();
  }

  handleDataRow({ fields }: { fields: Answer[] }): void {
    this.#answer = fields[0] ?? null;
  }

  handleCommandComplete({ text }: { text: string }): void {
    this.#answers.push(this.#answer);
    this.#answer = null;
    this.#lastCommand = text;
  }

  handleError(error: Error): void {
    this.callback(error);
  }

  handleReadyForQuery(): void {
    this.callback(null, { answers: this.#answers, lastCommand: this.#lastCommand });
  }
}
