import pg from 'pg';
import { createShop, SCHEMA } from './shop.ts';

const [connectionString, count] = process.argv.slice(2);

let held = 0;
function hold() {
  if (++held === Number(count)) process.kill(process.pid, 'SIGKILL');
  return new Promise(() => {});
}

const db = new pg.Pool({ connectionString });
await createShop({ db, schema: SCHEMA, run: hold, send: hold }).hooks.drain();
