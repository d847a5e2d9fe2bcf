import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { errorCode } from '../../core/errors.ts';
import { packageFile } from '../../core/package-file.ts';

const TYPES = new Map([
  ['.html', 'text/html; charset=utf-8'],
  ['.js', 'text/javascript; charset=utf-8'],
  ['.css', 'text/css; charset=utf-8'],
  ['.svg', 'image/svg+xml'],
  ['.woff2', 'font/woff2'],
]);
/** The page is one flat folder, so no name needs a separator or a second dot. */
const FILE_NAME = /^[\w-]+\.\w+$/;

export function addPageRoutes(app: FastifyInstance, onOpened: () => void): void {
  app.get('/', (_request, reply) => {
    onOpened();
    return sendFile('index.html', reply);
  });
  app.get<{ Params: { name: string } }>('/:name', (request, reply) => sendFile(request.params.name, reply));
}

async function sendFile(name: string, reply: FastifyReply): Promise<unknown> {
  const type = TYPES.get(extname(name));
  try {
    if (type && FILE_NAME.test(name)) {
      const content = await readFile(packageFile(`dist/dashboard/page/${name}`));
      return reply.type(type).send(content);
    }
  } catch (error) {
    if (errorCode(error) !== 'ENOENT') throw error;
  }
  reply.callNotFound();
  return reply;
}
