// One small package each, for Go's module proxy, cargo's sparse index and a Maven repository.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import type { RequestListener } from 'node:http';
import { program } from '../support/needs.ts';
import { scratch } from '../support/scratch.ts';

function serveFiles(files: Record<string, string | Buffer>): RequestListener {
  return ({ url }, response) => (url in files ? response.end(files[url]) : response.writeHead(404).end());
}

export function goProxy(): RequestListener {
  const mod = 'module example.test/sample\n';
  const files = { 'go.mod': mod, 'sample.go': 'package sample\nconst Name = "sample module"\n' };
  const zip = `import io, json, sys, zipfile
bytes = io.BytesIO()
with zipfile.ZipFile(bytes, 'w') as archive:
    for name, text in json.loads(sys.argv[1]).items(): archive.writestr('example.test/sample@v1.0.0/' + name, text)
sys.stdout.buffer.write(bytes.getvalue())`;
  return serveFiles({
    '/example.test/sample/@v/v1.0.0.info': '{"Version":"v1.0.0"}',
    '/example.test/sample/@v/v1.0.0.mod': mod,
    '/example.test/sample/@v/v1.0.0.zip': execFileSync(program('python3'), ['-c', zip, JSON.stringify(files)]),
  });
}

export function cargoIndex(host: string): RequestListener {
  const cwd = scratch({
    'sample-1.0.0/Cargo.toml': '[package]\nname = "sample"\nversion = "1.0.0"\n',
    'sample-1.0.0/src/lib.rs': '',
  });
  const crate = execFileSync('tar', ['-cz', 'sample-1.0.0'], { cwd });
  const cksum = createHash('sha256').update(crate).digest('hex');
  return serveFiles({
    '/config.json': JSON.stringify({ dl: `https://${host}/crates` }),
    '/sa/mp/sample': JSON.stringify({ name: 'sample', vers: '1.0.0', deps: [], features: {}, cksum }),
    '/crates/sample/1.0.0/download': crate,
  });
}

export function mavenRepository(): RequestListener {
  const pom = `<project><modelVersion>4.0.0</modelVersion>
    <groupId>test.example</groupId><artifactId>parent</artifactId><version>1</version><packaging>pom</packaging></project>`;
  const path = '/test/example/parent/1/parent-1.pom';
  return serveFiles({ [path]: pom, [`${path}.sha1`]: createHash('sha1').update(pom).digest('hex') });
}
