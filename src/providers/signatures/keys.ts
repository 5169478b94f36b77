import { createPrivateKey, createPublicKey, type KeyObject } from 'node:crypto';
import { Refusal } from '../../common/refusal.ts';

/** PEM's first and last lines, white space, and the `\n` that an environment file leaves for a line break. */
const WRAPPING = /-----[A-Z ]+-----|\\[rn]|\s/g;

const DER_READERS: ((key: Buffer) => KeyObject)[] = [
  (key) => createPublicKey({ key, format: 'der', type: 'spki' }),
  (key) => createPrivateKey({ key, format: 'der', type: 'pkcs8' }),
  (key) => createPrivateKey({ key, format: 'der', type: 'sec1' }),
];

/** A `secret` function can give any number of secrets. Past this, the one that was read first is forgotten. */
const MAX_KNOWN = 1000;

/** Reading a key costs more than using it. */
const known = new Map<string, KeyObject | undefined>();

/** Reads a key as PEM or as bare base64. A private key verifies too, so a test can sign and verify with one secret. */
export function keyOf(secret: string): KeyObject | undefined {
  if (!known.has(secret)) {
    if (known.size === MAX_KNOWN) known.delete(known.keys().next().value as string);
    known.set(secret, readDer(Buffer.from(unwrapped(secret), 'base64')));
  }
  return known.get(secret);
}

export function unwrapped(secret: string): string {
  return secret.replace(WRAPPING, '');
}

export function forSigning(key: KeyObject | undefined): KeyObject {
  if (key?.type === 'private') return key;
  const problem = 'A public key cannot sign. To send test events, make a key pair';
  throw new Refusal('invalid_secret', `${problem} and set the option "secret" to its private key.`);
}

function readDer(der: Buffer): KeyObject | undefined {
  for (const read of DER_READERS) {
    try {
      return read(der);
    } catch {}
  }
  return undefined;
}
