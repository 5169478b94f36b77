import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

const TERMINATE = Buffer.from('X\0\0\0\x04');

/**
 * Another address for the server at `serverUrl`, which learns that a client has closed only when the test ends.
 * A real server learns of it a moment late, and keeps the connection's locks until then.
 */
export async function closingLate(serverUrl) {
  const url = new URL(serverUrl);
  const target = { host: url.hostname, port: Number(url.port) };
  const sockets = [];
  const relay = createServer((client) => {
    const upstream = connect(target);
    sockets.push(...[client, upstream].map((socket) => socket.setNoDelay().on('error', () => {})));
    client.on('data', (data) => (data.equals(TERMINATE) ? client.end() : upstream.write(data)));
    upstream.on('data', (data) => client.write(data)).on('close', () => client.destroy());
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  onTestFinished(() => {
    relay.close();
    for (const socket of sockets) socket.destroy();
  });
  url.host = `127.0.0.1:${relay.address().port}`;
  return url.href;
}
