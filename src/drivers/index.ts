export { pgliteDriver } from './pglite.ts';
