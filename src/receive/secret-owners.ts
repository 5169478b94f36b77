import { createHmac, randomBytes } from 'node:crypto';
import { Refusal } from '../common/refusal.ts';
import type { SecretFunction } from '../providers/options.ts';
import { unwrapped } from '../providers/signatures/keys.ts';
import { askSecret } from './ask-secret.ts';

/** Past this, the secret that has been idle for longest is forgotten. */
const MAX_SECRETS = 100_000;

const SHARED =
  'The signature is genuine, but another tenant has the same secret, so a copied request would take effect for both. ' +
  'Give each tenant a secret of its own. If both names mean one tenant, have the option "secret" return ' +
  '{ secret, tenant }. If they must share a secret, set the option "tenant" to find the tenant in the payload.';

export interface Owner {
  readonly tenant: string;
  /** The function that gave the secret, and the name that it was asked for. A fixed secret has neither. */
  readonly secretFunction: SecretFunction | undefined;
  readonly asked: string | undefined;
}

/** Which tenant each secret has verified a request for, across a consumer's sources. It keeps only keyed hashes. */
export class SecretOwners {
  readonly #key = randomBytes(32);
  readonly #owners = new Map<string, Owner>();
  readonly #maxSecrets: number;

  constructor(maxSecrets: number = MAX_SECRETS) {
    this.#maxSecrets = maxSecrets;
  }

  /** Call once `secret` has verified a request. Rejects with a `Refusal` if it is still another tenant's. */
  async claim(secret: string, claimant: Owner, deadline: number): Promise<void> {
    const hash = this.#hashOf(secret);
    let former: Owner | undefined;
    // A third tenant may take the secret while the owner's function is being asked.
    for (let owner = this.#owners.get(hash); owner && owner !== former; owner = this.#owners.get(hash)) {
      if (owner.tenant === claimant.tenant) break;
      if (await this.#stillHas(owner, hash, deadline)) {
        throw new Refusal('invalid_signature', SHARED, { otherTenant: owner.tenant || null });
      }
      former = owner;
    }
    this.#owners.delete(hash);
    if (this.#owners.size === this.#maxSecrets) this.#owners.delete(this.#owners.keys().next().value as string);
    this.#owners.set(hash, claimant);
  }

  async #stillHas({ tenant, secretFunction, asked }: Owner, hash: string, deadline: number): Promise<boolean> {
    if (!secretFunction) return true;
    const now = await askSecret(secretFunction, asked, deadline);
    return now.tenant === tenant && now.secrets.some((secret) => this.#hashOf(secret) === hash);
  }

  /** One key has several spellings: with its prefix, padding or PEM lines or without, and hex in either case. */
  #hashOf(secret: string): string {
    const bare = unwrapped(secret).replace(/^whsec_|={1,2}$/g, '');
    const spelling = /^[0-9a-f]{32,}$/i.test(bare) ? bare.toLowerCase() : bare;
    return createHmac('sha256', this.#key).update(spelling).digest('base64');
  }
}
