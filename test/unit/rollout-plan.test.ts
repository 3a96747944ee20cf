// What `plan` makes of dumps that are hand-written, partial or of several drivers.
import { describe, expect, it } from 'vitest';
import { countRollout } from '../../shared/engine/admission/rollout-budget.ts';
import { viewOfDump } from '../../shared/engine/preview/dump-view.ts';
import { plannedPicture } from '../../shared/engine/preview/plan.ts';
import { resolveRollout } from '../../shared/engine/rollouts/setup.ts';
import { policySchema } from '../../shared/model/policy.ts';
import { snapshot, T0 } from '../support/builders.ts';
import { driver, driverPod, gpuNode, revision, rollout } from '../support/rollout-builders.ts';

const policyOf = (...settings) => policySchema.parse({ version: 1, rollouts: settings.map(rollout) });
const plans = (objects, ...settings) =>
  plannedPicture(viewOfDump(snapshot(objects), policyOf(...settings), T0), T0).rollouts;
const plan = (objects, settings = {}) => plans(objects, settings)[0];
const edited = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
const node = (name, hash, fields, owner) => [gpuNode(name, fields), driverPod(name, hash, { owner })];
const changed = (owner = driver()) => [owner, revision('old', 1, owner), revision('new', 2, owner)];
const unlimited = { upgradePolicy: { maxParallelUpgrades: 0 } };

describe('a hand-written dump', () => {
  const owner = { kind: 'DaemonSet', name: 'driver' };
  it.each([
    ['revisions with no owner', { ownerReferences: undefined }, {}],
    ['revisions with no labels', { labels: undefined }, {}],
    ['revisions with neither', { ownerReferences: undefined, labels: undefined }, {}],
    ['owner references with only a kind and a name', { ownerReferences: [owner] }, { ownerReferences: [owner] }],
  ])('may have %s', (_, ofRevisions, ofPods) => {
    const revisions = [revision('rev-1', 1), revision('rev-2', 2)].map((each) => edited(each, ofRevisions));
    const pods = [driverPod('a', 'rev-2'), driverPod('b', 'rev-1')].map((each) => edited(each, ofPods));
    expect(plan([driver(), revisions, pods, gpuNode('a'), gpuNode('b')])).toMatchObject({ total: 2, admit: ['b'] });
  });

  it("does not give a DaemonSet its longer-named sibling's revisions", () => {
    const sibling = driver({ name: 'driver-arm' });
    const revisions = [revision('new', 1), revision('x', 9, sibling)];
    const objects = [driver(), sibling, revisions.map((each) => edited(each, { ownerReferences: undefined }))];
    expect(plan(objects).revisions).toEqual({ 'gpu-operator/driver': 'new' });
  });

  it('is told to add the revisions that it lacks', () => {
    expect(plan([driver(), node('a', 'old')])).toMatchObject({
      phase: 'blocked',
      limit: expect.stringContaining('kubectl get controllerrevisions -n gpu-operator'),
    });
  });
});

it('is not up to date while Kubernetes has yet to see a change', () => {
  const from = { ...driver({ metadata: { generation: 2 } }), status: { observedGeneration: 1 } };
  expect(plan([from, revision('old', 1), node('a', 'old')])).toMatchObject({ phase: 'in-progress', admit: [] });
});

describe('no canary has passed on account of', () => {
  const settings = { ...unlimited, selector: 'app', canary: { nodes: 1 } };
  const waiting = [changed(), node('b', 'old'), node('c', 'old')];

  it('the node of a DaemonSet that has not changed', () => {
    const other = driver({ name: 'arm' });
    expect(plan([waiting, other, revision('same', 1, other), node('a', 'same', {}, other)], settings).admit).toEqual([
      'b',
    ]);
  });

  it('a node that came with the new driver, unlike one that the rollout has labelled', () => {
    expect(plan([waiting, node('a', 'new')], settings).admit).toEqual(['b']);
    expect(plan([waiting, node('a', 'new', { state: 'upgrade-done' })], settings).admit).toEqual(['b', 'c']);
  });

  it('a node that finished and is not Ready', () =>
    expect(plan([waiting, node('a', 'new', { state: 'upgrade-done', ready: false })], settings)).toMatchObject({
      admit: [],
      phase: 'halted',
    }));

  it('an orphaned driver pod', () => {
    const orphan = edited(driverPod('a', 'old'), { ownerReferences: undefined });
    expect(plan([waiting, gpuNode('a'), orphan], settings).admit).toEqual(['b']);
  });

  it('a node that finished on the revision before', () => {
    const policy = policyOf(settings);
    const { rows } = viewOfDump(snapshot([driver(), revision('old', 1), node('a', 'old')]), policy, T0);
    const stored = { name: 'gpu-driver', slots: {}, canary: { target: 'new', nodes: ['a-uid'] } };
    const { record } = countRollout(resolveRollout(policy.rollouts[0], snapshot(changed())), rows, stored, { now: T0 });
    expect(record.canary).toEqual({ target: 'new', nodes: [] });
  });
});

describe('a failed node outside a window', () => {
  const objects = [changed(), node('a', 'old', { state: 'upgrade-failed', cordoned: true }), node('b', 'old')];
  const windows = [{ from: '09:00', to: '17:00' }];

  it('does not halt a rollout that has another slot', () =>
    expect(plan(objects, { ...unlimited, windows })).toMatchObject({
      phase: 'in-progress',
      limit: 'the next window opens at 2026-01-01T09:00:00Z',
    }));

  it('is named if it holds the only one', () =>
    expect(plan(objects, { windows })).toMatchObject({
      phase: 'halted',
      limit: 'maxParallelUpgrades is 1; a has failed',
    }));
});

describe("a node's reason", () => {
  const reasons = ({ nodes }) => nodes.map(({ reason }) => reason.split('; ').at(-1));

  it('promises no slot and no step of a rollout that is off', () => {
    const objects = [changed(), node('a', 'old', { state: 'pod-restart-required', cordoned: true }), node('b', 'old')];
    expect(reasons(plan(objects, { upgradePolicy: { autoUpgrade: false } }))).toEqual([
      'the rollout is switched off: upgradePolicy.autoUpgrade is false',
      'the rollout is switched off',
    ]);
  });

  it('says that another rollout has the node', () => {
    const nic = driver({ name: 'nic' });
    const objects = [changed(), changed(nic), node('a', 'old'), driverPod('a', 'old', { owner: nic })];
    expect(plans(objects, {}, { name: 'nic', selector: 'app=nic' }).map(reasons)).toEqual([
      ['would start now'],
      ['another rollout is upgrading it'],
    ]);
  });

  it.each([
    ['removed', []],
    ['switched off', [{ upgradePolicy: { autoUpgrade: false } }]],
  ])('says so too while the cordon of a rollout that is %s stands', (_, settings) => {
    const nic = driver({ name: 'nic' });
    const annotations = { 'upgrade.drover/cordon': 'gpu-driver 2026-01-01T02:00:00.000Z' };
    const left = edited(gpuNode('a', { cordoned: true }), { annotations });
    const pods = [driverPod('a', 'new', { ready: false }), driverPod('a', 'old', { owner: nic })];
    const all = plans([changed(), changed(nic), left, pods], ...settings, { name: 'nic', selector: 'app=nic' });
    expect([all.at(-1).admit, reasons(all.at(-1))]).toEqual([[], ['another rollout is upgrading it']]);
    expect(all.slice(0, -1).map(reasons)).toEqual(settings.map(() => [expect.stringContaining('a stays cordoned')]));
  });

  it('does not hide a crash loop', () => {
    const objects = [changed(), gpuNode('a'), driverPod('a', 'new', { ready: false, restartCount: 11 })];
    expect(reasons(plan(objects))).toEqual(['the driver is up to date, but its pod is crash-looping']);
  });
});

it('leaves an orphan to the NVIDIADriver that would replace it', () => {
  const driverFor = (pool) =>
    driver({
      name: pool,
      labels: { app: 'driver' },
      metadata: { ownerReferences: [{ kind: 'NVIDIADriver', name: pool, controller: true }] },
      spec: { nodeSelector: { pool } },
    });
  const objects = [
    ['x', 'y'].map((pool) => changed(driverFor(pool))),
    gpuNode('a', { labels: { pool: 'y' }, annotations: { 'nvidia.com/gpu-driver-upgrade-requested': 'true' } }),
    edited(driverPod('a', 'old'), { ownerReferences: undefined }),
  ];
  const settings = ['x', 'y'].map((name) => ({ name, nvidiaDriver: name }));
  expect(plans(objects, ...settings).map(({ admit }) => admit)).toEqual([[], ['a']]);
});

it.each([
  ['the only DaemonSet', []],
  ['one of two DaemonSets', changed(driver({ spec: { nodeSelector: { arch: 'arm64' } } }))],
])('does not delete the orphan that %s leaves in mid-upgrade', (_, others) => {
  const orphan = edited(driverPod('a', 'old'), { ownerReferences: undefined });
  const [{ reason }] = plan([others, gpuNode('a', { state: 'pod-restart-required', cordoned: true }), orphan]).nodes;
  expect(reason).toContain('nothing is evicted or restarted');
});
