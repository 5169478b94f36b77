// Keeps each tenant's signing secret encrypted, so that a copy of the database is not enough to forge events.
import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import pg from 'pg';

const { SECRETS_KEY = '' } = process.env;
if (!/^[0-9a-f]{64}$/i.test(SECRETS_KEY)) throw new Error('Set SECRETS_KEY to the output of `openssl rand -hex 32`.');
const keyFor = (purpose) => Buffer.from(hkdfSync('sha256', Buffer.from(SECRETS_KEY, 'hex'), '', purpose, 32));
const [BOX_KEY, HASH_KEY] = [keyFor('box'), keyFor('hash')];

// A box is a 12-byte nonce, the encrypted secret and a 16-byte tag. It opens only under its tenant's name.
function encrypt(tenant, secret) {
  const nonce = randomBytes(12);
  const cipher = createCipheriv('aes-256-gcm', BOX_KEY, nonce).setAAD(Buffer.from(tenant));
  return Buffer.concat([nonce, cipher.update(secret), cipher.final(), cipher.getAuthTag()]);
}

function decrypt(tenant, box) {
  const cipher = createDecipheriv('aes-256-gcm', BOX_KEY, box.subarray(0, 12), { authTagLength: 16 });
  cipher.setAAD(Buffer.from(tenant)).setAuthTag(box.subarray(-16));
  return Buffer.concat([cipher.update(box.subarray(12, -16)), cipher.final()]).toString();
}

/** `tenant` comes from the URL, and nothing has verified it yet. Resolves to `undefined` for an unknown one. */
export async function findSecret(db, tenant) {
  const { rows } = await db.query('SELECT secret_box FROM tenants WHERE name = $1', [tenant]);
  return rows[0] && decrypt(tenant, rows[0].secret_box);
}

export async function addTenant(db, tenant, secret) {
  const hash = createHmac('sha256', HASH_KEY).update(secret).digest();
  await db.query('INSERT INTO tenants VALUES ($1, $2, $3)', [tenant, encrypt(tenant, secret), hash]);
}

// As a program, this stands in for your sign-up. The secret comes from stdin, since `ps` shows arguments.
if (realpathSync(process.argv[1]) === import.meta.filename) {
  const tenant = process.argv[2];
  const secret = tenant && (await text(process.stdin)).trim();
  if (!secret?.startsWith('whsec_')) throw new Error('Usage: node secrets.js TENANT, with its whsec_… on stdin.');
  const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
  await addTenant(pool, tenant, secret).finally(() => pool.end());
}
