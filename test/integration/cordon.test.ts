import { expect, it } from 'vitest';
import { memoryTable } from '../../cli/local/table/memory.ts';
import { loadViewOfRollouts } from '../../shared/controllers/load-view.ts';
import { patchNode } from '../../shared/controllers/operation/act.ts';
import { readNode } from '../../shared/controllers/operation/live-node.ts';
import { decideNode } from '../../shared/engine/node/decide.ts';
import { DEFAULT_POLICY } from '../../shared/model/default-policy.ts';
import { CORDON_ANNOTATION } from '../../shared/model/operation.ts';
import { describeWithControlPlane, useControlPlane } from '../support/control-plane.ts';
import { gpuNode } from '../support/rollout-builders.ts';

describeWithControlPlane('a node that Drover has cordoned', () => {
  const plane = useControlPlane();

  const [cordon, uncordon] = [true, null].map((unschedulable) => ({ spec: { unschedulable } }));

  it.for([
    ['stays its own when it is labelled', [{ metadata: { labels: { team: 'ml' } } }], true],
    ['stays its own when it is cordoned again, which changes nothing', [cordon], true],
    ["is someone else's once they have lifted the cordon and put it back unseen", [uncordon, cordon], false],
  ])('%s', async ([, patches, own], { task }) => {
    const name = `node-${task.id.split('_').at(-1)}`;
    const ports = { table: memoryTable(), cluster: plane.cluster };
    await plane.apply(gpuNode(name));
    const mark = { unschedulable: true, annotations: { [CORDON_ANNOTATION]: 'gpu-driver 2026-01-01T03:00:00.000Z' } };
    expect(await patchNode(ports, (await readNode(ports, name, DEFAULT_POLICY)).live, mark)).toBe(true);
    for (const patch of patches) await plane.request('PATCH', `/api/v1/nodes/${name}?fieldManager=kubectl`, patch);

    // A cordon of its own that the table does not know of is taken up, and anyone else's is not.
    const { live } = await readNode(ports, name, DEFAULT_POLICY);
    const { row } = decideNode(undefined, live, await loadViewOfRollouts(ports.table), Date.now());
    expect(Object.keys(row?.upgrades ?? {})).toEqual(own ? ['gpu-driver'] : []);
  });
});
