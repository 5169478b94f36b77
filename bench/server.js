// The one server that every side runs in, each in a process of its own.
import { createServer } from 'node:http';
import { getHeapStatistics } from 'node:v8';
import pg from 'pg';

const { module, url, schema, connections, options } = JSON.parse(process.argv[2]);
// Connections stay open while the other sides take their turns.
const connection = { connectionString: url, max: connections, idleTimeoutMillis: 0, application_name: schema };
const { start } = await import(new URL(module, import.meta.url));
const side = await start({ pool: new pg.Pool(connection), connection, schema, ...options });

const server = createServer({ keepAliveTimeout: 0, headersTimeout: 0, requestTimeout: 0 }, side.handle);
server.listen(0, '127.0.0.1', () => process.send(server.address().port));
process.on('message', async (step) => {
  await side[step]?.();
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  const heap = getHeapStatistics().used_heap_size;
  process.send({ us: userCPUTime + systemCPUTime, rss: process.memoryUsage.rss(), peakRss: maxRSS * 1024, heap });
});
process.on('disconnect', () => process.exit());
