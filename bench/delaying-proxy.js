import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import pg from 'pg';

/** Stands on loopback in front of the database at `url`, and holds back all that is sent to it for a millisecond. */
export async function startDelayingProxy(url) {
  const { hostname: host, port } = new URL(url);
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host, port, noDelay: true });
    client.on('data', (data) => setTimeout(() => upstream.write(data), 1));
    client.on('error', () => {}).on('close', () => upstream.destroy());
    upstream.on('error', () => client.destroy()).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const delayed = Object.assign(new URL(url), { port: server.address().port }).href;
  return {
    url: delayed,
    close: () => server.close(),
    /** The milliseconds that some empty queries take. */
    async roundTrips() {
      const client = new pg.Client(delayed);
      await client.connect();
      const times = [];
      while (times.length < 200) {
        const began = performance.now();
        await client.query('SELECT');
        times.push(performance.now() - began);
      }
      await client.end();
      return times;
    },
  };
}
