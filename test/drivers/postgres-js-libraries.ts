import postgres4 from 'postgres';
import postgres3 from 'postgres3';
import { onTestFinished } from 'vitest';
import { postgresJsDriver } from '../../src/drivers/index.ts';
import { LOWER_CASE, SETTINGS } from './library-suite.ts';

// Each version of postgres.js, in the shape that library-suite.ts describes.

const TEXT = 25;
const spoil = () => 'spoiled by a plugin';

function postgresJs(postgres) {
  return {
    open({ url, max, unusual, pooled, ...config }) {
      const types = { text: { to: 0, from: [TEXT], parse: spoil, serialize: String } };
      const plugins = unusual && { connection: SETTINGS, transform: postgres.camel, types };
      const sql = postgres(url, { max, prepare: !pooled, backoff: 0, onnotice() {}, ...plugins, ...config });
      onTestFinished(() => sql.end({ timeout: 0 }));
      return sql;
    },
    driver: postgresJsDriver,
    build: (tx, text) => tx.unsafe(text),
    nest: (tx, work) => tx.savepoint(work),
    own: (sql, work, level) => (level ? sql.begin(`isolation level ${level}`, work) : sql.begin(work)),
    savepoints: true,
    ...LOWER_CASE,
  };
}

export const postgresJs3 = { ...postgresJs(postgres3), cannotHangUp: true };
export const postgresJs4 = postgresJs(postgres4);
