import { changesOf } from '../attempt/earlier-records.ts';
import { within } from '../common/deadline.ts';
import { ignore } from '../common/errors.ts';
import { DEFAULT_TENANT } from '../common/tenant.ts';
import { inEmptyContext } from '../guard/context.ts';
import type { Provider } from '../providers/provider.ts';
import type { Database } from '../store/db/database.ts';
import type { Query } from '../store/db/query.ts';
import { recordCutOver, TENANTS } from '../store/events/cut-overs.ts';

/** How long a caller waits. The cut-over goes on without it, until other processes' running handlers have ended. */
const WAIT_MS = 1000;
const RECORD_MS = 60_000;

/** In place of a source's name. */
export const ONCE_CALLS = '';

/** Records the cut-overs that this consumer's options call for, before it runs anything under the new identities. */
export class CutOvers {
  readonly #db: Database;
  readonly #sources: ReadonlyMap<string, Provider>;
  /** By a name for what is recorded. */
  readonly #states = new Map<string, true | Promise<true>>();

  constructor(db: Database, sources: ReadonlyMap<string, Provider>) {
    this.#db = db;
    this.#sources = sources;
  }

  get mayHaveTenants(): boolean {
    return [...this.#sources.values()].some(({ tenancy }) => tenancy !== 'none');
  }

  /** Unlike `mayHaveTenants`, this leaves out a `secret` function that only rotates secrets. */
  get hasTenants(): boolean {
    return [...this.#sources.values()].some(
      (provider) => provider.tenancy === 'payload' || provider.secretUsesTenant(),
    );
  }

  /** `undefined` if nothing is left to record for work of this source and tenant. Otherwise resolves to whether it is by now. */
  record(source: string, tenant: string): Promise<boolean> | undefined {
    const provider = this.#sources.get(source);
    const isNamed = tenant !== DEFAULT_TENANT;
    const hasTenant = provider
      ? provider.tenancy === 'route' && (isNamed || provider.secretUsesTenant())
      : isNamed && this.mayHaveTenants;
    if (!hasTenant && provider && changesInOptions(provider).length === 0) return undefined;
    const name = hasTenant ? `tenants of ${source}` : 'options';
    const state = this.#states.get(name) ?? this.#start(name, hasTenant ? source : undefined);
    return state === true ? undefined : within(WAIT_MS, state).then(Boolean);
  }

  /** `once` keys are shared between sources, so all that have changed are recorded together. */
  #start(name: string, gainsTenants: string | undefined): true | Promise<true> {
    const queries: Query<null>[] = [...this.#sources].flatMap(([source, provider]) => {
      const changes = [...new Set([...changesInOptions(provider), ...(source === gainsTenants ? [TENANTS] : [])])];
      return changes.length > 0 ? [recordCutOver(source, changes, provider.retries)] : [];
    });
    if (gainsTenants === ONCE_CALLS) queries.push(recordCutOver(ONCE_CALLS, [TENANTS], true));
    const state = queries.length === 0 || inEmptyContext(() => this.#write(name, queries));
    this.#states.set(name, state);
    if (state !== true) state.catch(ignore);
    return state;
  }

  async #write(name: string, queries: readonly Query<null>[]): Promise<true> {
    try {
      await this.#db.withSlot(async (slot) => {
        for (const one of queries) await slot.transaction(({ commit }) => commit(one), { stepMs: RECORD_MS });
      }, 'urgent');
    } catch (error) {
      this.#states.delete(name);
      throw error;
    }
    this.#states.set(name, true);
    return true;
  }
}

function changesInOptions(provider: Provider): readonly string[] {
  return provider.tenancy === 'route' && !provider.secretUsesTenant() ? provider.idChanges : changesOf(provider);
}
