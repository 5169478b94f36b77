// The sender shares the machine, so it writes ready-made bytes to plain sockets and reads only the status and length.
import { once } from 'node:events';
import { connect } from 'node:net';

const CONNECTIONS = 64;

/** Keeps 64 connections, dealt out among `ports` on loopback, each with one request at a time. */
export async function openSender(ports) {
  const sockets = Array.from({ length: CONNECTIONS }, (_, index) =>
    connect({ host: '127.0.0.1', port: ports[index % ports.length], noDelay: true }),
  );
  await Promise.all(sockets.map((socket) => once(socket.resume(), 'connect')));
  return {
    /** Resolves to each request's milliseconds. Rejects at any reply but 200. */
    async send(requests) {
      const latencies = [];
      const unsent = requests.values();
      await Promise.all(sockets.map((socket) => sendOn(socket, unsent, latencies)));
      return latencies;
    },
    close() {
      for (const socket of sockets) socket.destroy();
    },
  };
}

function sendOn(socket, unsent, latencies) {
  return new Promise((resolve, reject) => {
    let reply = '';
    let sentAt;
    const sendNext = () => {
      const { value, done } = unsent.next();
      if (done) return resolve(socket.off('data', read).off('error', reject).off('end', hungUp));
      sentAt = performance.now();
      socket.write(value);
    };
    const read = (chunk) => {
      reply += chunk.latin1Slice();
      const head = reply.indexOf('\r\n\r\n');
      if (head < 0 || reply.length < head + 4 + Number(/content-length: (\d+)/i.exec(reply)?.[1])) return;
      if (!reply.startsWith('HTTP/1.1 200')) return reject(new Error(`A delivery was refused:\n${reply}`));
      latencies.push(performance.now() - sentAt);
      reply = '';
      sendNext();
    };
    const hungUp = () => reject(new Error('The server hung up.'));
    if (socket.destroyed) return hungUp();
    socket.on('data', read).on('error', reject).on('end', hungUp);
    sendNext();
  });
}
