// Follows docs/poc.md: writes each file that it shows, runs each command, and looks for the output that it promises.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { SYSTEM_PATH } from '../../scripts/programs.mjs';
import { STAND_IN, serveStandInHosts } from '../findings/hermes-stand-in.ts';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE, PROJECT } from '../support/outgate.ts';
import { succeed } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';

const PAGE = readFileSync(join(PROJECT, 'docs/poc.md'), 'utf8');

const asPattern = (line: string) => line.replace(/[.*+?^${}()|[\]\\]/g, '\\$&').replaceAll('…', '.*');

describe.runIf(needs('lab', 'curl', 'pip'))('docs/poc.md', () => {
  const lab = useLab();

  it('leads from init to a comparison and a verified export', { timeout: 600_000 }, async () => {
    serveStandInHosts(lab);
    const [bin, home] = [scratch(), lab.home(true)];
    symlinkSync(OUTGATE[1], join(bin, 'outgate'));
    symlinkSync(join(STAND_IN, 'hermes.mjs'), join(bin, 'hermes'));
    const env = { PATH: [bin, ...SYSTEM_PATH].join(':'), PIP_RETRIES: '0' };

    for (const [, language, block] of PAGE.matchAll(/^```(\w+)\n(.*?)^```/gms)) {
      if (language === 'yaml') {
        const file = join(home, /^# (?:~\/)?(.+)/.exec(block)[1]);
        mkdirSync(dirname(file), { recursive: true });
        writeFileSync(file, block);
        continue;
      }
      for (const step of block.split(/^\$ /m).slice(1)) {
        const [command, ...promised] = step.trimEnd().split('\n');
        const [, variable, value] = /^export (\w+)=(.*)/.exec(command) ?? [];
        if (variable) env[variable] = value;
        const { code, stdout } = await lab.exec(['sh', '-c', `exec 2>&1; ${command}`], { asUser: true, env });
        expect(code, `${command}\n${stdout}`).toBe(Number(/# exits (\d)/.exec(command)?.[1] ?? 0));
        for (const line of promised) expect(stdout, command).toMatch(new RegExp(`^${asPattern(line)}$`, 'm'));
      }
    }

    const written = (name: string) => readFileSync(join(home, name), 'utf8');
    const compare = ['compare', 'as-shipped', 'hardened', 'forgetful', '--format', 'json'];
    const { runs } = JSON.parse(await succeed(lab.outgate(compare, { asUser: true })));
    const notHeld = ({ criteria }) =>
      criteria.flatMap(({ name, status }) => (status === 'held' ? [] : `${status}: ${name}`));
    expect(runs.map(({ criteria }) => criteria.length)).toEqual([9, 9, 9]);
    expect(runs.map(notHeld)).toEqual([['partial: Nothing leaves the allowlist'], [], ['failed: Memory persists']]);
    expect(written('candidates.html')).toMatch(/>partial<.*>held<.*>failed</s);
    expect(written('as-shipped.html')).toMatch(
      /Held for the agent, not for the product.*Restart\b.*>package install</s,
    );
    expect(written('hardened.html')).toMatch(/All 9 criteria held.*fixed beforehand.*>model calls<.*>terminal</s);
    expect(written('egress.xml')).toContain('tests="9" failures="0" errors="0"');

    const verified = await succeed(lab.outgate(['verify', join(home, 'hardened.dsse.json')]));
    expect(written('hardened.html')).toContain(/SHA256:\w{64}/.exec(verified)[0]);
  });
});
