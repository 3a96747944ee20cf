import { expect, it } from 'vitest';
import { LEASE } from '../../shared/model/leadership.ts';
import { slice, xid } from '../support/builders.ts';
import { drover } from '../support/cli.ts';
import { describeWithControlPlane, useControlPlane } from '../support/control-plane.ts';
import { applyJob, eventsAbout, eventually, isRunning, workplace } from '../support/live.ts';

const taint = (node) => slice({ node, taints: [xid({ added: null })] });
const inState = (place, ...args) => drover([...args, '--state', 'state'], place);

describeWithControlPlane('two enforcing runs', () => {
  const plane = useControlPlane();

  it('take turns: after a clean stop, after a restart, and when the Lease expires', async () => {
    const [a, b] = [workplace(plane.droverKubeconfig), workplace(plane.droverKubeconfig)];
    const first = await a.start();
    let second = await b.start();
    await second.waitFor(`standing by, and writing nothing to the cluster: the state folder ${a.cwd}/state`);
    await inState(a, 'pause');
    const victim = await applyJob(plane, { name: 'victim', node: 'node-a' });
    await plane.apply(taint('node-a'));
    await second.waitFor('pod/ml/victim eviction held, as Drover is standing by');
    const [status, doctor] = await Promise.all([
      inState(b, 'status'),
      drover(['doctor', '--kubeconfig', plane.droverKubeconfig]),
    ]);
    for (const { stdout } of [status, doctor])
      expect(stdout).toMatch(new RegExp(`${a.cwd}/state on .* holds the Lease`));
    expect((await plane.cluster.get('Pod', victim.metadata)).metadata.resourceVersion).toBe(
      victim.metadata.resourceVersion,
    );
    expect(await eventsAbout(plane, victim)).toEqual([]);

    first.child.kill('SIGTERM');
    await second.waitFor(/took over from the state folder .*pauses.* did not carry over/);
    await eventually(() => isRunning(plane, victim)).toBe(false);

    second.child.kill('SIGKILL');
    await second.exited;
    const next = await applyJob(plane, { name: 'next', node: 'node-b' });
    await plane.apply(taint('node-b'));
    second = await b.start();
    await second.waitFor('pod/ml/next deleted');
    expect([second.output.stdout.includes('standing by'), await isRunning(plane, next)]).toEqual([false, false]);

    const again = await a.start();
    await again.waitFor('standing by');
    second.child.kill('SIGKILL');
    await second.exited;
    // A Lease says how long it lasts, which spares this test 45 s.
    await plane.cluster.patch('Lease', LEASE, { spec: { leaseDurationSeconds: 3 } }, { type: 'merge' });
    const shortenedAt = Date.now();
    await again.waitFor(`took over from the state folder ${b.cwd}/state`);
    expect(Date.now() - shortenedAt).toBeGreaterThan(2500);
    expect((await plane.cluster.get('Lease', LEASE)).spec).toMatchObject({ leaseTransitions: 2 });
  });
});

describeWithControlPlane('a run with no right to the Lease', () => {
  const plane = useControlPlane({ fresh: true });

  it('evicts nothing, and says what to apply', async () => {
    for (const name of ['drover-lease-read', 'drover-lease-act'])
      await plane.request('DELETE', `/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/rolebindings/${name}`);
    const victim = await applyJob(plane, { name: 'victim' });
    const doctor = async () => (await drover(['doctor', '--kubeconfig', plane.droverKubeconfig])).stdout;
    expect(await doctor()).toMatch(/warn +lease: .*\n.*drover manifests/);
    const place = workplace(plane.droverKubeconfig);
    const running = await place.start();
    await plane.apply(taint('node-1'));
    await running.waitFor('pod/ml/victim eviction held, as Drover is standing by');
    expect(await isRunning(plane, victim)).toBe(true);
    expect((await inState(place, 'status')).stdout).toMatch(/Lease .*no right.*drover manifests/);
  });
});
