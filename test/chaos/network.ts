import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Long enough for every deadline on both sides to pass first. */
const HALF_OPEN_MS = 10_000;

/** What app.js sends after each handler's writes. */
const HANDLER = /(failing|sound) handler in (\w+) (\d+)/;

/** Stands between the application and its database. `portOf` says where new connections go. */
export async function startNetwork(portOf) {
  const links = new Set();
  let trap;
  let failuresInBatches = 0;

  /** Gives what `spring` makes of the next statement that it accepts, or nothing if none comes within `ms`. */
  const setTrap = (ms, spring) =>
    new Promise((resolve) => {
      const end = (caught) => {
        trap = undefined;
        clearTimeout(timer);
        resolve(caught);
      };
      const timer = setTimeout(end, ms);
      trap = (statement) => {
        const caught = spring(statement);
        if (caught) end(caught);
      };
    });

  const server = createServer((client) => {
    const upstream = connect(portOf(), '127.0.0.1');
    const link = { state: 'up', handlers: 0, cut: () => [client.destroy(), upstream.destroy(), links.delete(link)] };
    links.add(link);
    for (const socket of [client, upstream]) {
      socket
        .setNoDelay()
        .on('error', () => {})
        .on('close', () => link.state === 'silent' || link.cut());
    }
    client.on('data', (data) => {
      if (link.state === 'silent') return;
      const text = data.toString('latin1');
      const [, fate, role, pid] = text.match(HANDLER) ?? [];
      if (text.includes('claim_event')) link.handlers = 0;
      if (fate) link.handlers++;
      if (fate === 'failing' && link.handlers > 1) failuresInBatches++;
      trap?.({ link, upstream, text, role, pid: Number(pid) });
      upstream.write(data);
    });
    upstream.on('data', (data) => {
      if (link.state === 'losing') link.cut();
      if (link.state === 'up') client.write(data);
    });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  const cut = (isChosen = () => true) => [...links].filter(isChosen).map((link) => link.cut());
  return {
    port: server.address().port,
    cut,
    /** Passes nothing more on the chosen connections, and tells neither end. */
    silence(isChosen) {
      for (const link of [...links].filter(isChosen)) {
        link.state = 'silent';
        setTimeout(link.cut, HALF_OPEN_MS).unref();
      }
    },
    /** How many handlers have failed after another's writes in their transaction. */
    failuresInBatches: () => failuresInBatches,
    /** Stops the next transaction in which a second handler has written, until `release`. */
    holdBatch: (roles, ms) =>
      setTrap(ms, ({ link, upstream, role, pid }) => {
        if (link.handlers < 2 || !roles.includes(role)) return undefined;
        upstream.cork();
        return { link, pid, release: () => link.state === 'silent' || upstream.uncork() };
      }),
    /** Lets the next COMMIT of events, or of a batch, through, and closes its connection in place of the answer. */
    loseCommitReply: (ofBatch, ms) =>
      setTrap(ms, ({ link, text }) => {
        const isWanted = ofBatch ? link.handlers > 1 && /finish_event/.test(text) : /(finish|store)_events/.test(text);
        if (isWanted) link.state = 'losing';
        return isWanted;
      }),
    remove: () => [server.close(), cut()],
  };
}
