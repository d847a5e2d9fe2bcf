import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs, program } from '../support/needs.ts';
import { mavenRepository } from './registries.ts';
import { runsIn, sh } from './runs.ts';

const CENTRAL = 'repo.maven.apache.org';
const WANTED = 'test.example:parent';
const BUILD = `repositories { maven { url = property("repository") } }
  configurations { wanted }
  dependencies { wanted "${WANTED}:1@pom" }
  configurations.wanted.resolve()`;

describe.runIf(needs('lab', 'gradle'))("Gradle's daemon", () => {
  const lab = useLab();
  const { run, folder } = runsIn(lab, true);

  test('resolves from a listed repository, and names its package to a refused one', { timeout: 300_000 }, async () => {
    lab.host.site('maven.test', mavenRepository());
    const cwd = await folder(`echo '${BUILD}' > build.gradle
      echo 'allow: [{ host: maven.test, packages: ["${WANTED}"] }]' > outgate.yaml`);
    const script = `PATH=$PATH:${dirname(program('gradle'))}
      for url in https://maven.test https://${CENTRAL}/maven2; do gradle -Prepository=$url help >&2; echo $?; done`;
    const env = { JAVA_TOOL_OPTIONS: '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC' };
    const { stdout, stderr, events } = await run([], sh(script), { cwd, env });
    expect(stdout, stderr).toBe('0\n1\n');
    expect(events.filter((event) => event.package)).toMatchObject([
      { verdict: 'allow', host: 'maven.test', package: { name: WANTED } },
      { verdict: 'deny', host: CENTRAL, package: { name: WANTED } },
    ]);
    expect(lab.host.dns.names).toEqual(['maven.test']);
  });
});
