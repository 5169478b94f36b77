// No rival, but the ceiling: it checks the signature, parses the body and replies. Nothing that finds an id does less.
import { createHmac } from 'node:crypto';
import { SECRET } from '../deliveries.js';

export function start() {
  const handle = (request, response) => {
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => {
      const body = Buffer.concat(chunks);
      const [, time, signature] = /^t=(\d+),v1=(\w+)$/.exec(request.headers['stripe-signature']);
      const isSigned = createHmac('sha256', SECRET).update(`${time}.`).update(body).digest('hex') === signature;
      response.statusCode = isSigned && JSON.parse(body).id ? 200 : 400;
      response.setHeader('content-type', 'application/json');
      response.end('{"status":"completed"}');
    });
  };
  return { handle };
}
