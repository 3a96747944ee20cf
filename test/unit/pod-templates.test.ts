// The scripts of examples/pods, in a real shell whose PATH holds nothing but stand-ins.
import { spawnSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { podFrom } from '../../shared/engine/actions/node-pod.ts';
import { folderWith, ROOT } from '../support/cli.ts';

const TOOLS = ['nsenter', 'nv-hostengine', 'dcgmi', 'all_reduce_perf_mpi'];

/** `does` is what a stand-in does once it has recorded its call. The file `boot` holds the host's boot ID. */
function runPod(name, { told = 'boot-1', boot = 'boot-1', does = {} } = {}) {
  const template = parse(readFileSync(join(ROOT, 'examples', 'pods', `${name}.yaml`), 'utf8'));
  const node = { name: 'gpu-1', uid: 'u', bootID: told };
  const pod = podFrom(template, { namespace: 'drover', name: 'p' }, node, { remedy: 'reboot', at: 0 });
  const [{ command, env }] = pod.spec.containers;
  const scripts = {
    ...Object.fromEntries(TOOLS.map((tool) => [tool, `#!/bin/sh\necho "${tool} $*" >> calls\n${does[tool] ?? ''}\n`])),
    cat: '#!/bin/sh\n[ "$1" = /proc/sys/kernel/random/boot_id ] && read -r id < boot && echo "$id"\n',
  };
  const cwd = folderWith({ ...scripts, boot: boot && `${boot}\n`, calls: '' });
  for (const tool of Object.keys(scripts)) chmodSync(join(cwd, tool), 0o755);
  const variables = Object.fromEntries(env.map((each) => [each.name, each.value]));
  const { status } = spawnSync('/bin/sh', command.slice(1), { cwd, env: { ...variables, PATH: cwd } });
  return { status, calls: readFileSync(join(cwd, 'calls'), 'utf8').split('\n').filter(Boolean) };
}

const REBOOT = 'nsenter -t 1 -m -- systemctl reboot';
const PATCH = expect.stringMatching(/apt-get install -y linux-image/);

describe.each([
  ['reboot', [REBOOT]],
  ['patch-and-reboot', [PATCH, REBOOT]],
])('%s', (name, calls) => {
  it('ends the boot that it was made for', () => expect(runPod(name)).toEqual({ status: 0, calls }));

  it('leaves a later boot alone', () => expect(runPod(name, { boot: 'boot-2' })).toEqual({ status: 0, calls: [] }));

  it.each([{ told: '' }, { boot: '' }])('fails, and does nothing, without a boot ID: %j', (lack) => {
    const { status, calls } = runPod(name, lack);
    expect([status > 0, calls]).toEqual([true, []]);
  });
});

it.each([
  ['has failed', 'exit 100', 100],
  ['ends on another boot', 'echo boot-2 > boot', 0],
])('there is no reboot after a patch that %s', (_, nsenter, status) =>
  expect(runPod('patch-and-reboot', { does: { nsenter } })).toEqual({ status, calls: [PATCH] }),
);

it.each([
  ['dcgm-diag', {}, 0],
  ['dcgm-diag', { dcgmi: 'exit 226' }, 226],
  ['dcgm-diag', { 'nv-hostengine': 'exit 1' }, 235],
  ['nccl-bandwidth', {}, 0],
  ['nccl-bandwidth', { all_reduce_perf_mpi: 'exit 3' }, 3],
])('%s with %j exits with %i', (name, does, status) => expect(runPod(name, { does }).status).toBe(status));
