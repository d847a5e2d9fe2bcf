// Real package managers under `run`, against the URL layouts that the policy knows.
import { dirname } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { pythonIndex } from '../../clients/sites.ts';
import { cargoIndex, goProxy, mavenRepository } from '../../sandbox/registries.ts';
import { runsIn, sh } from '../../sandbox/runs.ts';
import { useLab } from '../../support/lab.ts';
import { needs, program } from '../../support/needs.ts';
import { npmSettings, serveRegistry } from '../../support/registry.ts';

const POM = `<project><modelVersion>4.0.0</modelVersion><artifactId>child</artifactId><packaging>pom</packaging>
  <parent><groupId>test.example</groupId><artifactId>parent</artifactId><version>1</version><relativePath/></parent>
  <repositories><repository><id>central</id><url>https://maven.test</url></repository></repositories></project>`;

/** The client, its registry, the package that it wants, and the script that installs it. */
const CLIENTS = [
  [
    'pip',
    'index.test',
    'sample',
    'python3 -m pip -q --disable-pip-version-check install --retries 0 -t in -i https://index.test/simple Sample',
  ],
  ['npm', 'registry.test', 'yaml', 'npm install --prefix . --cache c --fetch-retries 0 yaml'],
  [
    'go',
    'go.test',
    'example.test/sample',
    'go mod init own; GOMODCACHE=$PWD/m GOFLAGS=-modcacherw GOPROXY=https://go.test GOSUMDB=off go get example.test/sample@v1.0.0',
  ],
  [
    'cargo',
    'crates.test',
    'sample',
    `export CARGO_HOME=$PWD/home CARGO_NET_RETRY=0 CARGO_REGISTRIES_LAB_INDEX=sparse+https://crates.test/
    cargo init -q --vcs none --name own && cargo add sample --registry lab && cargo fetch`,
  ],
  ['mvn', 'maven.test', 'test.example:parent', `echo "${POM}" > pom.xml; mvn -B -Dmaven.repo.local=local validate`],
];

describe.runIf(needs('lab', 'pip', 'go', 'cargo', 'mvn')).each(CLIENTS)(
  '%s',
  { timeout: 180_000 },
  (_client, host, name, script) => {
    const lab = useLab();
    const { run, folder } = runsIn(lab, true);
    let env: Record<string, string>;
    beforeAll(() => {
      lab.host.site('index.test', pythonIndex());
      lab.host.site('go.test', goProxy());
      lab.host.site('crates.test', cargoIndex('crates.test'));
      lab.host.site('maven.test', mavenRepository());
      env = npmSettings(serveRegistry(lab.host));
    });
    beforeEach(() => lab.host.forget());

    async function install(policy: object) {
      const cwd = await folder(`mkdir work; echo '${JSON.stringify(policy)}' > outgate.yaml`);
      const path = `$PATH:${dirname(program('go'))}:${dirname(program('cargo'))}`;
      const outcome = await run([], sh(`PATH=${path}; cd work; ${script}`), { cwd, env });
      return { ...outcome, refused: outcome.events.filter(({ verdict }) => verdict === 'deny') };
    }
    const naming = (reason) => expect.objectContaining({ reason, package: expect.objectContaining({ name }) });

    test('installs a listed package, and nothing is refused', async () => {
      const { code, stderr, refused } = await install({ allow: [{ host, packages: [name] }] });
      expect({ code, refused }, stderr).toEqual({ code: 0, refused: [] });
    });

    test('cannot install one that is not listed', async () => {
      const { code, refused } = await install({ allow: [{ host, packages: ['other'] }] });
      expect(code).not.toBe(0);
      expect(refused).toContainEqual(naming('package'));
    });

    test('names its package to a refused registry, although nothing leaves', async () => {
      const { refused } = await install({ catalog: { 'package-registry': [host] } });
      expect(refused).toContainEqual(naming('unlisted'));
      expect([lab.host.dns.names, lab.host.connections]).toEqual([[], []]);
    });
  },
);
