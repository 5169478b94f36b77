import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { databaseUrl } from './backends.ts';

const READY = Buffer.from('Z\0\0\0\x05I');
const FATAL_FIELDS = 'SFATAL\0C57P01\0Mterminating connection\0\0';
const SHUTTING_DOWN = Buffer.from(`E\0\0\0${String.fromCharCode(FATAL_FIELDS.length + 4)}${FATAL_FIELDS}`);

function addressOf(url) {
  const { host, port } = new pg.Client(url);
  return host.startsWith('/') ? { path: `${host}/.s.PGSQL.${port}` } : { host, port };
}

/** A TCP proxy in front of the test database, which breaks connections on cue. */
export async function faultProxy(serverUrl = databaseUrl) {
  let target = addressOf(serverUrl);
  const sockets = new Set();
  const requests = [];
  let trap;
  let state = 'up';

  const server = createServer((client) => {
    if (state === 'down') return client.destroy();
    const upstream = connect(target);
    let fault = state === 'silent' ? 'freeze' : undefined;
    for (const [socket, other] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => {}).on('close', () => fault === 'freeze' || other.destroy());
    }
    client.on('data', (data) => {
      requests.push(data.toString('latin1'));
      if (trap && data.includes(trap.text)) [fault, trap] = [trap.fault, undefined];
      if (fault === 'freeze-midway') {
        upstream.write(data.subarray(0, data.length - 50));
        fault = 'freeze';
      }
      if (fault === 'cut') client.destroy();
      else if (fault !== 'freeze') upstream.write(data);
    });
    upstream.on('data', (data) => {
      if (state === 'dying' && data.includes(READY)) client.end(Buffer.concat([data, SHUTTING_DOWN]));
      else if (fault === 'lose-reply') client.destroy();
      else if (fault !== 'freeze') client.write(data);
    });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  const cutAll = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    server.close();
    cutAll();
  });
  const url = new URL(serverUrl);
  url.host = `127.0.0.1:${server.address().port}`;
  url.searchParams.delete('host');
  url.searchParams.set('sslmode', 'disable');
  return {
    url: url.href,
    /** What clients have sent, one entry for each write. */
    requests,
    /**
     * Breaks the next connection that sends `text`. 'cut' closes it instead of passing that on; 'lose-reply' passes it
     * on and closes instead of answering; 'freeze' passes nothing more, and tells neither end.
     * 'freeze-midway' first passes on all but the end of that write.
     */
    at(text, fault) {
      trap = { text, fault };
    },
    /**
     * How new connections fare: 'up'; 'down', closed; 'silent', never answered; or 'dying', terminated in the same
     * packet that welcomes them.
     */
    set(next) {
      state = next;
    },
    /** Leads new connections to another server. Open ones stay where they are. */
    leadTo(otherUrl) {
      target = addressOf(otherUrl);
    },
    cutAll,
  };
}
