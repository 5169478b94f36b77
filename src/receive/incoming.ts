/** Gives each chunk of a body to `take`, until that answers false, and then calls `end`. */
export type Chunks = (take: (chunk: Uint8Array) => boolean, end: (error?: unknown) => void) => void;

export function chunksOf(source: Iterable<Uint8Array> | AsyncIterable<Uint8Array>): Chunks {
  const pour = async (take: (chunk: Uint8Array) => boolean) => {
    for await (const chunk of source) if (!take(chunk)) return;
  };
  return (take, end) => void pour(take).then(end, (error: unknown) => end(error ?? new Error('The stream failed.')));
}

/** A request as every adapter hands it over. */
export interface Incoming {
  readonly method: string;
  /** Absolute, or only the path and query. */
  readonly url: string | undefined;
  /** The address of whoever made the connection, if the host says. */
  readonly ip: string | undefined;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  /** The body's chunks, or, if something has already consumed it, how to stop that, and what it made of it. */
  readonly body: Chunks | { readonly consumed: string; readonly parsed?: unknown };
  /** Set if the route names a tenant. It may be the user's function, so it may throw or return anything. */
  readonly routeTenant?: (() => unknown) | undefined;
  /** The host stops the process once it has replied, so nothing may be left to a timer. */
  readonly freezesAfterReply?: boolean;
}

export interface Reply {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
}
