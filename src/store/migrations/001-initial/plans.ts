/*
 * Planner settings for our functions. A cached plan outlives the statistics that it was made with, and those of a new
 * table or a queue are wrong after every burst, so without these a function comes to read a whole table. For the same
 * reason none joins on a key: it locks its rows one by one, and then updates them by `ctid`.
 */

const off = (...settings: string[]) => settings.map((setting) => `SET ${setting} = off`).join(' ');

/** Enough for one that only looks up single rows. Each setting costs a little at every call. */
export const BY_KEY: string = off('enable_seqscan');

export const BY_INDEX: string = `${BY_KEY} ${off('enable_bitmapscan', 'enable_hashjoin', 'enable_mergejoin', 'jit')}
  SET plan_cache_mode = force_generic_plan`;
