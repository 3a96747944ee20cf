import { describe, expect, it } from 'vitest';
import { planPools } from '../../../shared/engine/pools/plan.ts';
import { viewOfDump } from '../../../shared/engine/preview/dump-view.ts';
import { policySchema } from '../../../shared/model/policy.ts';
import { claim, DRIVER, rule, slice, snapshot, T0, xid } from '../../support/builders.ts';
import { groupNode, karpenterNode, nodeClaim, nodePool, SIZE, saved } from '../../support/fleet-builders.ts';

const pools = (objects, settings) =>
  planPools(viewOfDump(snapshot(saved(objects)), policySchema.parse({ version: 1, pools: settings }), T0), T0);
const count = (...objects) => pools([nodePool(), ...objects])[0];

const DELETING = { metadata: { deletionTimestamp: '2026-01-01T02:00:00Z' } };
const GPU = 'nvidia.com/gpu';

describe('pool counts', () => {
  it('has explicit zeros for a pool with no nodes (karpenter#935)', () => {
    expect(count().resources).toEqual({ cpu: '0', memory: '0', pods: '0', 'ephemeral-storage': '0', nodes: '0' });
    expect(count().condition).toMatchObject({ status: 'False', reason: 'ZeroNodeClaimsDrifted' });
  });

  it('sums capacity, and counts a node and its claim once', () => {
    const small = { status: { allocatable: { cpu: '1' } } };
    expect(count(karpenterNode('a', small), nodeClaim('a'), karpenterNode('b'), nodeClaim('c'))).toMatchObject({
      nodes: 3,
      resources: { cpu: '12', memory: '48Gi', pods: '330', nodes: '3' },
    });
  });

  it.each([
    ['from the claim until the node is initialised', undefined, '4'],
    ['from the node alone afterwards', 'true', '0'],
  ])('takes GPUs %s', (_, initialized, gpus) => {
    const node = karpenterNode('a', {
      labels: { 'karpenter.sh/initialized': initialized },
      status: { capacity: { ...SIZE, [GPU]: '0' } },
    });
    const promised = nodeClaim('a', { status: { capacity: { cpu: '8', [GPU]: '4' } } });
    expect(count(node, promised).resources).toMatchObject({ cpu: '4', [GPU]: gpus });
  });

  it.each([
    ['a deleting claim', 0, [karpenterNode(), nodeClaim('node-1', DELETING)]],
    ['a terminating instance', 0, [nodeClaim('node-1', { conditions: ['InstanceTerminating'] })]],
    ['a deleting node with no claim', 0, [karpenterNode('a', DELETING)]],
    ['a deleting node whose claim stays', 1, [karpenterNode('a', DELETING), nodeClaim('a')]],
    ['a node with no providerID', 0, [karpenterNode('a', { spec: { providerID: undefined } })]],
    [
      'a cordoned node that is not ready',
      1,
      [karpenterNode('a', { spec: { unschedulable: true }, status: { conditions: [] } })],
    ],
    [
      "an unregistered node, under its claim's label",
      1,
      [karpenterNode('a', { metadata: { labels: {} } }), nodeClaim('a')],
    ],
  ])('counts %s as %i', (_, nodes, objects) => {
    expect(count(...objects).nodes).toBe(nodes);
  });

  it('shows a claim with no providerID as launching, and goes on counting', () => {
    expect(count(karpenterNode(), nodeClaim('new', { status: { providerID: '' } }))).toMatchObject({
      nodes: 1,
      launching: 1,
      resources: { cpu: '4' },
    });
  });

  it('counts drifted claims, but not one that is being deleted', () => {
    const conditions = ['Drifted'];
    expect(count(nodeClaim('a', { conditions }), nodeClaim('b', { conditions, ...DELETING }))).toMatchObject({
      drifted: 1,
      condition: { type: 'Drifted', status: 'True', reason: 'NodeClaimsDriftedExist' },
    });
  });

  it('skips a NodePool of another node class, unless the policy names it', () => {
    const objects = [nodePool('gpu', { group: 'karpenter.kwok.sh', kind: 'KWOKNodeClass' }), karpenterNode()];
    expect(pools(objects)).toEqual([]);
    expect(pools(objects, { nodeClasses: ['karpenter.kwok.sh/KWOKNodeClass'] })).toMatchObject([{ nodes: 1 }]);
  });

  it('counts a node group by label, apart from a NodePool of the same name', () => {
    expect(pools([nodePool(), karpenterNode('a'), groupNode('b'), groupNode('c')])).toMatchObject([
      { kind: 'NodePool', name: 'gpu', nodes: 1 },
      { kind: 'NodeGroup', name: 'gpu', nodes: 2, freshNode: { example: 'b', usable: SIZE } },
    ]);
    expect(pools([groupNode('a', { labels: { team: 'ml' } })], { labels: ['team'] })).toMatchObject([{ name: 'ml' }]);
  });

  it('counts DRA devices of the latest generation: total, tainted and allocated', () => {
    const objects = [
      groupNode(),
      slice({ name: 'old', devices: { 'gpu-9': [xid()] } }),
      slice({ generation: 2, devices: { 'gpu-0': [], 'gpu-1': [xid()], 'gpu-2': [], 'gpu-3': [] } }),
      slice({ node: 'elsewhere' }),
      rule({ selector: { device: 'gpu-2' } }),
      claim(),
      claim({ name: 'monitor', device: 'gpu-3', result: { adminAccess: true } }),
    ];
    expect(pools(objects)[0].devices).toEqual([{ driver: DRIVER, total: 4, tainted: 2, allocated: 1 }]);
  });
});
