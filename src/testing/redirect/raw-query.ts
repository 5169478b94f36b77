import type { Connection, FieldDef, PoolClient, QueryResult, Submittable } from 'pg';

// postgres.js and PGlite ask the server for a parameter's type before they turn its value into text, and have parsers
// of their own. This runs a query in that way on a pg client.

/** One statement's answer, with every value still as the server's text. */
export interface RawResult {
  readonly command: string;
  readonly count: number | null;
  readonly fields: readonly FieldDef[];
  readonly rows: readonly (readonly (string | null)[])[];
}

export interface RawRequest {
  readonly text: string;
  readonly values: readonly unknown[];
  /** 0, or none, where the server is to choose. */
  readonly types: readonly number[];
  serialize(value: unknown, type: number): string;
}

const AS_TEXT = { getTypeParser: () => String };

export async function rawQuery(client: PoolClient, request: RawRequest): Promise<RawResult[]> {
  if (request.values.length > 0) {
    return new Promise((resolve, reject) => void client.query(new DescribedQuery(request, resolve, reject)));
  }
  const results: QueryResult | QueryResult[] = await client.query({
    text: request.text,
    rowMode: 'array',
    types: AS_TEXT,
  });
  return [results].flat().map(({ command, rowCount, fields, rows }) => ({ command, count: rowCount, fields, rows }));
}

/** pg calls the `handle…` methods as the answers arrive. */
class DescribedQuery implements Submittable {
  readonly text: string;
  readonly values: readonly unknown[];
  readonly #request: RawRequest;
  readonly #resolve: (results: RawResult[]) => void;
  readonly #reject: (error: unknown) => void;
  readonly #rows: (string | null)[][] = [];
  #fields: FieldDef[] = [];
  #tag = '';
  /** Set until the Sync is sent, which the server waits for even after an error. */
  #describing: Connection | undefined;
  #badValue: { error: unknown } | undefined;

  constructor(request: RawRequest, resolve: (results: RawResult[]) => void, reject: (error: unknown) => void) {
    this.text = request.text;
    this.values = request.values;
    this.#request = request;
    this.#resolve = resolve;
    this.#reject = reject;
  }

  submit(connection: Connection): void {
    this.#describing = connection.on('parameterDescription', this.#bind);
    connection.parse({ name: '', text: this.text, types: Object(this.#request.types) }, true);
    connection.describe({ type: 'S', name: '' }, true);
    connection.flush();
  }

  readonly #bind = ({ dataTypeIDs }: { dataTypeIDs: number[] }): void => {
    try {
      const values = this.values.map((value, index) =>
        value === null || value === undefined ? null : this.#request.serialize(value, dataTypeIDs[index] ?? 0),
      );
      this.#describing?.bind({ values }, true);
      this.#describing?.execute({}, true);
    } catch (error) {
      this.#badValue = { error };
    }
    this.#sync();
  };

  #sync(): void {
    this.#describing?.off('parameterDescription', this.#bind).sync();
    this.#describing = undefined;
  }

  handleRowDescription({ fields }: { fields: FieldDef[] }): void {
    this.#fields = fields;
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    this.#rows.push(fields);
  }

  handleCommandComplete({ text }: { text: string }): void {
    this.#tag = text;
  }

  handleEmptyQuery(): void {}

  handleError(error: unknown): void {
    this.#sync();
    this.#reject(error);
  }

  handleReadyForQuery(): void {
    const [, command = '', count] = /^(\D*?)(?: \d+)??(?: (\d+))?$/.exec(this.#tag) ?? [];
    if (this.#badValue) this.#reject(this.#badValue.error);
    else this.#resolve([{ command, count: count ? Number(count) : null, fields: this.#fields, rows: this.#rows }]);
  }
}
