import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { systemClock } from '../../shared/aws/system-clock.ts';
import { projectionAge } from '../../shared/engine/freshness.ts';
import { KINDS } from '../../shared/model/kinds.ts';
import { loadCheckpoints } from '../../shared/projection/checkpoints.ts';
import { storePolicy } from '../../shared/projection/controls.ts';
import { dynamoTable } from '../../shared/projection/dynamo-table.ts';
import { loadKind } from '../../shared/projection/objects.ts';
import { startAuthenticator } from '../support/aws/authenticator.ts';
import { startLambda } from '../support/aws/lambda.ts';
import { describeWithMoto, startMoto } from '../support/aws/moto.ts';
import { PRIVATE, packagedTemplate } from '../support/aws/packaged.ts';
import { readStack, STACK } from '../support/aws/template.ts';
import { anyTaint, pod, slice, xid } from '../support/builders.ts';
import { drover, folderWith } from '../support/cli.ts';
import { describeWithControlPlane, startControlPlane } from '../support/control-plane.ts';
import { applyJob, deletionOf, ENFORCE, isRunning } from '../support/live.ts';
import { policy } from '../support/world.ts';

/** Seldom and for long: moto is slow, and every question holds the functions up. */
const eventually = (read) => expect.poll(read, { timeout: 90_000, interval: 1000 });

const taint = (node, added = null) => slice({ node, taints: [xid({ added })] });

describeWithControlPlane('the built bundles', () => {
  describeWithMoto('on moto and a real API server', () => {
    let plane;
    let moto;
    let table;
    let authenticator;
    const onEks = readStack(packagedTemplate());

    beforeAll(async () => {
      authenticator = await startAuthenticator(onEks);
      [plane, moto] = await Promise.all([startControlPlane({ tokenWebhook: authenticator.url }), startMoto()]);
      table = dynamoTable(moto.dynamo, STACK, systemClock);
    });
    afterAll(() => Promise.all([plane?.stop(), moto?.stop(), authenticator?.close()]));

    /** A fresh stack that finds the cluster through a kubeconfig in Secrets Manager. */
    async function deploy() {
      const template = JSON.stringify(packagedTemplate(PRIVATE));
      await moto.deploy(readStack(JSON.parse(template)));
      const secret = { Name: 'kubeconfig', SecretString: readFileSync(plane.droverKubeconfig, 'utf8') };
      const { ARN } = await moto.secrets.createSecret(secret);
      return startLambda(moto, readStack(JSON.parse(template.replaceAll(PRIVATE.kubeconfigSecret, ARN))));
    }

    async function enforce() {
      const options = { cwd: folderWith({ 'policy.yaml': ENFORCE }), env: { AWS_ENDPOINT_URL: moto.url } };
      const applied = await drover(['apply', '-f', 'policy.yaml', '--stage', 'dev'], options);
      expect(applied).toMatchObject({ code: 0, stderr: '' });
    }

    async function watching(lambda) {
      const invocation = lambda.invoke('watch');
      await eventually(async () => projectionAge(await loadCheckpoints(table), KINDS, Date.now())).toBeDefined();
      return invocation;
    }

    async function ownJob(fields) {
      const stored = await applyJob(plane, fields);
      onTestFinished(() => Promise.all([stored, slice(fields)].map(plane.remove)));
      return stored;
    }

    /** Holds the next call that passes the test, until `release()`. */
    function holdNext({ gate }, test) {
      const held = { reached: false };
      const released = new Promise((resolve) => {
        held.release = resolve;
      });
      gate.intercept = async (call) => {
        if (held.reached || !test(call)) return;
        held.reached = true;
        return released;
      };
      return held;
    }

    const storedPods = async () => (await loadKind(table, 'Pod')).map(({ name }) => name);

    it('carry a taint through to a deleted pod, and a far deadline through Scheduler', async () => {
      const victim = await ownJob({ name: 'victim', node: 'node-a' });
      const patient = await ownJob({ name: 'patient', node: 'node-b', tolerations: [anyTaint({ seconds: 600 })] });
      const lambda = await deploy();
      await enforce();
      await watching(lambda);
      await plane.apply(taint('node-a'));
      await eventually(() => isRunning(plane, victim)).toBe(false);

      const { spec } = await plane.apply(taint('node-b'));
      const deadline = Date.parse(spec.devices[0].taints[0].timeAdded) + 600_000;
      await eventually(async () => (await moto.scheduler.listSchedules({ GroupName: STACK })).Schedules).toHaveLength(
        1,
      );
      const [{ ScheduleExpression }] = await moto.fireSchedules();
      expect(Date.parse(`${ScheduleExpression.slice(3, -1)}Z`)).toBe(deadline - 90_000);
      // The schedule has fired early, and a queue delay must make up the rest.
      const delays = () =>
        lambda.gate.calls
          .filter(({ fn, service }) => fn === 'evict' && service === 'sqs')
          .flatMap(({ input }) => input.Entries.map(({ DelaySeconds }) => DelaySeconds));
      await eventually(() => Math.max(...delays())).toBeGreaterThan(540);
      expect(await isRunning(plane, patient)).toBe(true);

      const logs = lambda.logs();
      expect(logs).toContainEqual(expect.objectContaining({ object: 'pod/ml/victim', notice: 'PodEvicted' }));
      expect(logs).toContainEqual(
        expect.objectContaining({
          service: STACK,
          cluster: 'lab',
          device_taint_eviction_controller_pod_deletions_total: 1,
        }),
      );
      expect(logs.filter(({ level }) => level === 'ERROR')).toEqual([]);
      const { token } = JSON.parse(readFileSync(plane.droverKubeconfig, 'utf8')).users[0].user;
      expect(lambda.output() + JSON.stringify(lambda.gate.calls)).not.toContain(token);
      expect(await moto.receive('dead-letters')).toEqual([]);
    }, 240_000);

    it('poll alerts with the token of their secret, and with a signature of their role', async () => {
      const seen = [];
      const server = createServer(({ headers }, response) => {
        seen.push(headers.authorization);
        response.end('[]');
      });
      await once(server.listen(0, '127.0.0.1'), 'listening');
      onTestFinished(() => server.close());
      const template = JSON.stringify(packagedTemplate(PRIVATE));
      await moto.deploy(readStack(JSON.parse(template)));
      const { ARN } = await moto.secrets.createSecret({ Name: 'alerts', SecretString: '{"token":"abc"}' });
      const lambda = await startLambda(moto, readStack(JSON.parse(template.replaceAll(PRIVATE.alertsSecret, ARN))));
      const alertmanager = `http://127.0.0.1:${server.address().port}`;
      for (const sigv4Region of [undefined, 'us-east-1']) {
        await storePolicy(
          table,
          policy({ alerts: { alertmanager, sigv4Region, pollSeconds: 60, rules: [{ alert: 'A' }] } }),
        );
        expect((await lambda.invoke('alerts').done).error).toBeUndefined();
      }
      expect(seen).toEqual(['Bearer abc', expect.stringMatching(/Credential=alerts\/\d+\/us-east-1\/aps\//)]);
    });

    it('sign in to EKS each with its own role, and wait out a toleration', async () => {
      const victim = await ownJob({ name: 'on-eks', node: 'node-c', tolerations: [anyTaint({ seconds: 4 })] });
      await moto.deploy(onEks);
      const lambda = await startLambda(moto, onEks);
      const [{ cluster }] = JSON.parse(readFileSync(plane.kubeconfig, 'utf8')).clusters;
      const described = {
        endpoint: plane.server,
        certificateAuthority: { data: cluster['certificate-authority-data'] },
      };
      lambda.gate.intercept = ({ service }) => service === 'eks' && { body: { cluster: described } };
      await enforce();
      await watching(lambda);
      const deleted = deletionOf(plane, victim);
      const { spec } = await plane.apply(taint('node-c'));

      expect(await deleted).toBeGreaterThanOrEqual(Date.parse(spec.devices[0].taints[0].timeAdded) + 4000);
      expect([...authenticator.admitted].sort()).toEqual(['evict', 'upgrade-node', 'watch']);
      expect(lambda.output() + JSON.stringify(lambda.gate.calls)).not.toContain('k8s-aws-v1');
    }, 240_000);

    it('publish what a watch had stored when it was killed', async () => {
      await ownJob({ name: 'orphan', node: 'node-d' });
      const lambda = await deploy();
      const first = await watching(lambda);
      const held = holdNext(lambda, ({ input }) => input.Entries?.[0].DetailType === 'SliceTainted');
      await plane.apply(taint('node-d'));
      await eventually(() => held.reached).toBe(true);
      first.kill();
      await first.done;
      held.release({ status: 500 });
      expect((await loadKind(table, 'ResourceSlice'))[0].devices[0].taints).toHaveLength(1);

      const seen = lambda.gate.calls.length;
      lambda.invoke('watch');
      const published = () => lambda.gate.calls.slice(seen).flatMap(({ input }) => input.Entries ?? []);
      await eventually(published).toContainEqual(expect.objectContaining({ DetailType: 'SliceTainted' }));
      await eventually(lambda.output).toMatch(/would be evicted now.*pod\/ml\/orphan/);
    }, 240_000);

    it('lose nothing, and bring no pod back, when two watches overlap', async () => {
      const lambda = await deploy();
      const older = await watching(lambda);
      const held = holdNext(lambda, ({ input }) => input.Item?.sk.S === 'ml/brief');
      const brief = await plane.apply(pod({ name: 'brief' }));
      await eventually(() => held.reached).toBe(true);
      await plane.remove(brief);
      await plane.apply(pod({ name: 'lasting' }));

      lambda.invoke('watch');
      await eventually(storedPods).toEqual(['lasting']);
      held.release();
      expect(await older.done).toEqual({});
      await plane.apply(pod({ name: 'later' }));
      await eventually(async () => (await storedPods()).sort()).toEqual(['lasting', 'later']);
    }, 240_000);

    it('set a malformed event or message aside, and go on with the batch', async () => {
      const lambda = await deploy();
      const bodies = ['{', '{"format":2,"type":"review","pods":[]}', '{"type":"review","pods":["ml/none"]}'];
      const Records = bodies.map((body, i) => ({ messageId: String(i), body }));
      expect(await lambda.invoke('evict', { Records }).done).toEqual({ result: { batchItemFailures: [] } });
      expect(await lambda.invoke('pod-changed', { 'detail-type': 'PodChanged', detail: { name: 'a' } }).done).toEqual(
        {},
      );
      const reasons = (await moto.receive('dead-letters')).map(({ Body }) => JSON.parse(Body).reason);
      expect(reasons.sort()).toEqual([
        expect.stringMatching(/^content: .*expected object/),
        'its format is 2, and this release reads 1',
        expect.stringMatching(/^namespace: /),
      ]);

      lambda.gate.intercept = ({ service }) => service === 'dynamodb' && { status: 400, body: { __type: 'Broken' } };
      const failed = await lambda.invoke('evict', { Records }).done;
      expect(failed.result.batchItemFailures).toEqual([{ itemIdentifier: '2' }]);
      await eventually(lambda.logs).toContainEqual(expect.objectContaining({ level: 'ERROR', object: 'pod/ml/none' }));
    });
  });
});
