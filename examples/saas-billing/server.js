// @ts-check
/** @import { AddressInfo } from 'node:net' */
import { once } from 'node:events';
import express from 'express';
import { toNodeHandler } from 'hookonce/node';
import { admin } from './admin.js';
import { config } from './config.js';
import { hooks } from './hooks.js';
import { pool } from './services/db.js';
// Each of these registers its handlers.
import './credits.js';
import './refunds.js';
import './subscriptions.js';

await hooks.migrate();
await hooks.start();

const app = express();
// Keep this before any express.json(), since the signature covers the raw body.
app.post('/webhooks/stripe', toNodeHandler(hooks, 'stripe'));
app.use('/admin', admin);

const server = app.listen(config.port, config.host);
await once(server, 'listening');
console.log(`Listening at http://${config.host}:${/** @type {AddressInfo} */ (server.address()).port}`);

await Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);

// Requests finish, then the worker's jobs, and only then does the pool go. What is left waits in the database.
setInterval(() => server.closeIdleConnections(), 100).unref(); // Or a proxy's keep-alive could hold the server open.
await once(server.close(), 'close');
await hooks.stop();
await pool.end();
