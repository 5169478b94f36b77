/// <reference types="node" preserve="true" />

import type { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import { backgroundTimer } from '../common/deadline.ts';
import { type Chunks, chunksOf, type Incoming } from '../receive/incoming.ts';

/** How long the rest of a refused body is discarded. Closing at once would reset the connection and lose the reply. */
const LINGER_MS = 2000;

/** Where parsers leave what they have read. */
export interface Parsed {
  readonly rawBody?: unknown;
  readonly body?: unknown;
}

/** The body from its stream, or else the bytes that a parser kept. `fix` says how to stop one that kept none. */
export function bodyOf(stream: Readable, request: Parsed, fix: string): Incoming['body'] {
  // A parser that passed the request over may still have set `body`, so the stream is asked first.
  if (!stream.readableDidRead && !stream.readableEnded) return streamed(stream);
  for (const kept of [request.rawBody, request.body]) {
    if (kept instanceof Uint8Array || typeof kept === 'string') return chunksOf([bytesOf(kept)]);
  }
  // A parser saw an empty body: that is the sender's doing, not a mistake in the application.
  return stream.readableDidRead ? { consumed: fix, parsed: request.body } : chunksOf([]);
}

/** A read that is cut short only pauses the request, which must live on so that the refusal can be sent. */
function streamed(stream: Readable): Chunks {
  return (take, end) => {
    const closed = () => end(stream.readableEnded ? undefined : (stream.errored ?? new Error('Premature close')));
    if (stream.destroyed) return closed();
    const onData = (chunk: Uint8Array | string) => take(bytesOf(chunk)) || stream.off('data', onData).pause();
    stream.on('data', onData).on('end', end).on('error', end).on('close', closed).resume();
  };
}

function bytesOf(chunk: Uint8Array | string): Uint8Array {
  return typeof chunk === 'string' ? Buffer.from(chunk) : chunk;
}

/** To be called after the reply. */
export function discardRest(request: IncomingMessage): void {
  if (request.complete || request.readableEnded) return;
  const linger = backgroundTimer(() => request.destroy(), LINGER_MS);
  request.once('end', () => clearTimeout(linger)).resume();
}
