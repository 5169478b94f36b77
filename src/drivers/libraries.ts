import type { Pool } from 'pg';
import { hasMethods, invalidOption, kindOf } from '../common/check.ts';

interface Library {
  readonly name: string;
  /** The methods by which its instances are known, since no library is imported. */
  readonly methods: readonly string[];
  /** The same, for a later major version that has none of those. */
  readonly laterMethods?: readonly string[];
  /** What its own manual calls an instance. */
  readonly variable: string;
}

const LIBRARIES = {
  drizzleDriver: { name: 'a Drizzle database', methods: ['transaction', 'select', '$with'], variable: 'db' },
  knexDriver: { name: 'a Knex instance', methods: ['transaction', 'raw', 'queryBuilder'], variable: 'knex' },
  kyselyDriver: { name: 'a Kysely instance', methods: ['transaction', 'selectFrom'], variable: 'db, { pool }' },
  pgliteDriver: { name: 'a PGlite instance', methods: ['transaction', 'exec'], variable: 'pglite' },
  postgresJsDriver: { name: 'a postgres.js instance', methods: ['begin', 'unsafe', 'end'], variable: 'sql' },
  prismaDriver: {
    name: 'a Prisma client',
    methods: ['$transaction', '$extends'],
    laterMethods: ['transaction', 'runtime', 'connect'],
    variable: 'prisma',
  },
  typeormDriver: { name: 'a TypeORM DataSource', methods: ['createQueryRunner', 'initialize'], variable: 'dataSource' },
} as const;

const NEW_POOL = '`db: new pg.Pool({ connectionString })`';

export function isPool(value: unknown): value is Pool {
  return hasMethods(value, 'connect', 'on') && typeof Object(value).totalCount === 'number';
}

export function isDriver(value: unknown): boolean {
  return hasMethods(value, 'transaction') && Object(value).connections >= 1;
}

/** Throws unless `db` is an instance of the library that `driver` is for. */
export function checkLibrary(driver: keyof typeof LIBRARIES, db: unknown): void {
  const library = LIBRARIES[driver];
  if (isInstance(db, library) && !isTransaction(db)) return;
  throw invalidOption(driver, `"db" must be ${library.name}, but it is ${describe(db)}.`);
}

/** What `value` is and, where that is known, what to write instead. Never quotes it: it could hold a password. */
export function describe(value: unknown): string {
  if (isTransaction(value)) return 'a transaction. Pass the instance that it came from';
  for (const [driver, library] of Object.entries<Library>(LIBRARIES)) {
    if (!isInstance(value, library)) continue;
    const { name, variable } = library;
    return `${name}. Write \`db: ${driver}(${variable})\`, with ${driver} from 'hookonce/drivers'`;
  }
  if (isPool(value)) return 'a pg.Pool, which needs no driver. Write `db: pool`';
  if (isDriver(value)) return 'a driver already. Pass it to createConsumer as it is';
  if (hasMethods(value, 'query', 'escapeLiteral')) {
    return `a single pg.Client, on which transactions would mix. Write ${NEW_POOL}`;
  }
  if (hasMethods(value, 'getRepository', 'save')) {
    return 'a TypeORM EntityManager. Write `db: typeormDriver(dataSource)`';
  }
  if (hasMethods(value, 'query', 'unsafe', 'transaction')) {
    return `an HTTP client, which cannot hold a transaction open. Write ${NEW_POOL}`;
  }
  if (hasMethods(value, 'then')) return 'a promise. Await it';
  if (value instanceof URL || (typeof value === 'string' && value.includes('://'))) return `a URL. Write ${NEW_POOL}`;
  return kindOf(value);
}

function isInstance(value: unknown, { methods, laterMethods }: Library): boolean {
  return hasMethods(value, ...methods) || (laterMethods !== undefined && hasMethods(value, ...laterMethods));
}

function isTransaction(value: unknown): boolean {
  return Object(value).isTransaction === true || hasMethods(value, 'rollback') || hasMethods(value, 'savepoint');
}
