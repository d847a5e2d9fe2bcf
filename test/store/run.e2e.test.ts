// The store under a real sandbox, on a real file system that fills up.
import { describe, expect, it } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE } from '../support/outgate.ts';
import { scratch } from '../support/scratch.ts';

const PRELUDE = `
  node=$1 main=$2
  outgate() { "$node" "$main" "$@"; }
  mkdir disk; mount -t tmpfs -o size=2m disk disk
  export OUTGATE_DATA=$PWD/disk/data`;

describe.runIf(needs('lab', 'curl'))('the store under `run`', () => {
  const lab = useLab();

  /** The script has a store of its own, on a disk of 2 MB. */
  function play(script: string) {
    const cwd = scratch({ 'criteria.yaml': 'criteria: [{ name: No refusals, measure: denied, max: 0 }]' });
    return lab.exec(['unshare', '--mount', 'sh', '-c', `${PRELUDE}\n${script}`, 'sh', ...OUTGATE], { cwd });
  }

  it.each([
    ['full', 'cat /dev/zero > disk/filler 2>/dev/null', /^exit 125\n.*which has no record/],
    ['read-only', 'mount -o remount,ro disk', /^exit 125\n.*a later run may have failed to start/],
    [
      'out of inodes',
      'mount -o remount,nr_inodes=50 disk; seq -f disk/%g 50 | xargs touch 2>/dev/null',
      /^exit 125\n.*a later run may have failed to start/,
    ],
  ])('starts nothing when it is %s', async (_, spoil, checked) => {
    const { stdout, stderr } = await play(`
      outgate run --name before --criteria criteria.yaml -- true 2>/dev/null
      ${spoil}
      outgate run --criteria criteria.yaml -- echo started; echo "exit $?"
      outgate check 2>&1`);
    expect(stdout).toMatch(checked);
    expect(stderr).toMatch(/^outgate: no record, so the command was not started: The store in .* cannot be written/);
  });

  it('in a read-only store, a gate needs an id, and a report does not', async () => {
    const { stdout } = await play(`
      for name in base poc; do outgate run --name $name --criteria criteria.yaml -- true 2>/dev/null; done
      id=$(outgate runs --last 1 | awk 'NR == 2 { print $1 }')
      mount -o remount,ro disk
      for line in "check --run poc" "diff base poc" "check --run $id" "diff base $id" "report --run poc"; do
        outgate $line >/dev/null; printf '%s ' $?
      done`);
    expect(stdout).toBe('2 2 1 0 0 ');
  });

  it('grades no older run, and leaves no older JUnit file, after a start that failed', async () => {
    const { stdout } = await play(`
      outgate run --name poc --criteria criteria.yaml -- true 2>/dev/null
      outgate check --junit junit.xml >/dev/null
      outgate run --name poc --policy missing.yaml -- true 2>/dev/null
      outgate check --run poc --junit junit.xml; echo "exit $?"; cat junit.xml`);
    expect(stdout).toMatch(/^exit 2\n[\s\S]*<error type="ungraded" message=".*which has no record/);
  });

  it('passes no run during which the disk filled, and grades no older one', async () => {
    const { stdout, stderr } = await play(`
      outgate run --name before --criteria criteria.yaml -- true 2>/dev/null
      outgate run --name during --criteria criteria.yaml -- sh -c 'cat /dev/zero > disk/filler; curl -s https://denied.test/; true'
      outgate check; echo "exit $?"`);
    expect(stderr).toContain('INCONCLUSIVE');
    expect(stdout).toMatch(/INCONCLUSIVE[\s\S]*during[\s\S]*exit 1\n$/);
  });

  it('seals a run with a key that its command cannot read, and shows a later edit', async () => {
    const { stdout } = await play(`
      outgate run --criteria criteria.yaml -- sh -c 'cat disk/data/keys/signing/*; curl -s https://denied.test/; true'
      outgate export --output poc.json >/dev/null
      outgate verify poc.json --key disk/data/keys/signing/public.pem; echo "verify $?"
      sed -i 's/denied\\.test/listed.test/g' disk/data/runs/*.db
      outgate export --output again.json 2>&1; echo "export $?"`);
    expect(stdout).toMatch(/^INTACT[\s\S]*No refusals[\s\S]*verify 0\n.*was altered.*\nexport 1\n$/);
    expect(stdout).not.toContain('unsealed');
  });
});
