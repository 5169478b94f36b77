// The other files set their scenes with plain tables, triggers or lock views, which Citus refuses or keeps on other nodes.
const FILES = {
  attempt: 'handler-errors latest once',
  audit: 'history',
  consumer: 'actions bulk',
  dashboard: 'changes pages',
  'drivers/slow': 'pg',
  guarantee:
    'cut-over-deploys cut-over-races cut-over-sequences late-first-store mixed-deploys processes shared-ids tenants',
  repair: 'erase-moved erase-races format-1 search',
  schedule: 'fairness lease-sizes lock tenant-fairness waiting',
  sql: 'functions hazards settings stored-events',
  store: 'finishes',
  worker:
    'alert-delivery alert-floods alerts counting deferred drain-faults outbox outbox-fairness outbox-pauses outbox-records unrunnable',
};

/** Files of the other projects that run on Citus too. `CITUS_FILES` names others to try, as a glob. */
export const ALSO_ON_CITUS = process.env.CITUS_FILES
  ? [process.env.CITUS_FILES]
  : Object.entries(FILES).flatMap(([folder, names]) =>
      names.split(' ').map((name) => `test/${folder}/${name}.test.ts`),
    );
