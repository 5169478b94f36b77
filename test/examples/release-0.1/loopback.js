// Loaded before any example, to keep it on this machine without changing its code.
import dns from 'node:dns';
import { Server } from 'node:net';

const ALLOWED = ['127.0.0.1', 'localhost', new URL(process.env.DATABASE_URL).hostname];

/** Also fails the process, since hookonce catches what a sender or a handler throws. */
function check(host) {
  if (ALLOWED.includes(host)) return;
  process.exitCode = 1;
  console.error(`An example tried to reach ${host}.`);
  throw new Error(`${host} is not loopback.`);
}

const { fetch } = globalThis;
globalThis.fetch = async (input, init) => {
  check(new URL(input.url ?? input).hostname);
  return fetch(input, init);
};

// Stripe's library and nodemailer do not use fetch.
for (const [owner, method] of [
  [dns, 'lookup'],
  [dns.Resolver.prototype, 'resolve4'],
  [dns.Resolver.prototype, 'resolve6'],
]) {
  const original = owner[method];
  owner[method] = function (host, ...rest) {
    check(host);
    return original.call(this, host, ...rest);
  };
}

export const servers = [];

// The examples listen on port 3000 of every interface, which may be taken.
const { listen } = Server.prototype;
Server.prototype.listen = function (...args) {
  if (args[0] !== 3000) return listen.apply(this, args);
  servers.push(this);
  this.once('listening', () => console.log(`Port 3000 is 127.0.0.1:${this.address().port}`));
  return listen.call(this, 0, '127.0.0.1');
};
