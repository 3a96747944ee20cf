// One suite for the real API server, through Drover's client, and for the in-memory cluster that stands in for it.
import { afterAll, beforeAll, beforeEach, describe } from 'vitest';
import { systemClock } from '../../shared/aws/system-clock.ts';
import { pod } from '../support/builders.ts';
import { TestCluster } from '../support/cluster/test-cluster.ts';
import { describeWithControlPlane, startControlPlane } from '../support/control-plane.ts';
import { install } from '../support/custom-kinds.ts';
import { anyKind } from './contract/any-kind.ts';
import { disruptions } from './contract/disruptions.ts';
import { reads } from './contract/reads.ts';
import { writes } from './contract/writes.ts';

function contract(start) {
  let tests = 0;
  const subject = {
    /** Applies a pod in the test's own namespace. */
    addPod: (options = {}) => subject.apply(pod({ namespace: subject.namespace, ...options })),
  };
  beforeAll(async () => void Object.assign(subject, await start()));
  beforeEach(() => {
    subject.namespace = `test-${++tests}`;
  });
  afterAll(() => subject.stop?.());

  writes(subject);
  anyKind(subject);
  disruptions(subject);
  reads(subject);
}

describe('the in-memory cluster', () =>
  contract(() => {
    const cluster = new TestCluster(systemClock);
    cluster.serve('DeviceTaintRule', 'resource.k8s.io/v1alpha3');
    return {
      cluster,
      apply: async (manifest) => cluster.apply(manifest),
      remove: async (manifest) => cluster.remove(manifest.kind, manifest.metadata),
      install: (...definitions) => definitions.map((each) => cluster.apply(each)),
      forgetHistory: () => cluster.compact(),
    };
  }));

describeWithControlPlane('the real API server', () =>
  contract(async () => {
    const plane = await startControlPlane();
    return {
      ...plane,
      install: (...definitions) => install(plane, ...definitions),
      forgetHistory: () => plane.restartApiServer(),
    };
  }),
);
