import pg from 'pg';
import { createShop, SCHEMA } from './shop.ts';

// Dies once it holds one event and one message.
let held = 0;
function hold() {
  if (++held === 2) process.kill(process.pid, 'SIGKILL');
  return new Promise(() => {});
}

const db = new pg.Pool({ connectionString: process.argv[2] });
await createShop({ db, schema: SCHEMA, run: hold, send: hold }).hooks.drain();
