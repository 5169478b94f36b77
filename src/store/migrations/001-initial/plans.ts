/**
 * Settings for a function whose statements must walk an index. A cached plan outlives the statistics that it was made
 * with, and a queue's are wrong after every burst, so the planner would come to read or sort a whole table. For the same
 * reason, such a function does not join on a key: it locks its rows, and then updates them by `ctid`.
 */
export const BY_INDEX: string = ['enable_seqscan', 'enable_bitmapscan', 'enable_hashjoin', 'enable_mergejoin', 'jit']
  .map((setting) => `SET ${setting} = off`)
  .concat('SET plan_cache_mode = force_generic_plan')
  .join(' ');
