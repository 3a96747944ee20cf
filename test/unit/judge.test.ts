import { describe, expect, it } from 'vitest';
import { planEvictions } from '../../shared/engine/disruption/judge.ts';
import { ruleWarning } from '../../shared/engine/kube/device-taints.ts';
import { viewOfDump } from '../../shared/engine/preview/dump-view.ts';
import { DEFAULT_POLICY } from '../../shared/model/default-policy.ts';
import { trim } from '../../shared/model/objects/parse.ts';
import { seconds } from '../../shared/model/time.ts';
import { anyTaint, claim, DRIVER, job, pod, rule, slice, snapshot, T0, XID, xid } from '../support/builders.ts';

const NOW = T0 + seconds(5);
const sick = slice({ taints: [xid()] });

/** Seconds from T0 to each pod's deadline. */
const deadlines = (...objects) =>
  Object.fromEntries(
    planEvictions(viewOfDump(snapshot(objects), DEFAULT_POLICY, NOW), NOW).map(({ name, at }) => [
      name,
      (at - T0) / 1000,
    ]),
  );
const deadline = (...objects) => deadlines(...objects).train;

describe('tolerations', () => {
  it.each([
    ['none', [], 0],
    ['another value', [anyTaint({ key: XID, operator: 'Equal', value: '48' })], 0],
    ['no operator, which means Equal', [{ key: XID, value: '79', effect: 'NoExecute', tolerationSeconds: 9 }], 9],
    ['an unknown operator', [anyTaint({ operator: 'Gt' })], 0],
    ['NoSchedule only', [anyTaint({ effect: 'NoSchedule' })], 0],
    ['zero seconds', [anyTaint({ seconds: 0 })], 0],
    ['negative seconds, never before the taint', [anyTaint({ seconds: -30 })], 0],
    ['no effect, which covers every effect', [{ operator: 'Exists' }], undefined],
    ['no effect, with a limit', [{ operator: 'Exists', tolerationSeconds: 60 }], 60],
    ['the most seconds that fit', [anyTaint({ seconds: 9_223_372_036 })], 9_223_372_036],
    ['more seconds than fit', [anyTaint({ seconds: 9_223_372_037 })], undefined],
    ['the largest int64', [anyTaint({ seconds: 2 ** 63 })], undefined],
    ['too many seconds beside a few', [anyTaint({ seconds: 2 ** 63 }), anyTaint({ seconds: 60 })], 60],
  ])('%s', (_, tolerations, expected) => expect(deadline(sick, job({ tolerations }))).toBe(expected));

  it("come from the claim's request when the allocation has none", () => {
    expect(deadline(sick, job({ requested: [anyTaint()] }))).toBeUndefined();
  });

  it('come from the allocation when it has any', () => {
    expect(deadline(sick, job({ requested: [anyTaint()], tolerations: [anyTaint({ seconds: 7 })] }))).toBe(7);
  });

  it('come from the sub-request that was chosen', () => {
    const firstAvailable = [
      { name: 'big', tolerations: [anyTaint()] },
      { name: 'small', tolerations: [anyTaint({ seconds: 45 })] },
    ];
    const chosen = {
      ...claim({ result: { request: 'gpu/small' } }),
      spec: { devices: { requests: [{ name: 'gpu', firstAvailable }] } },
    };
    expect(deadline(sick, pod(), chosen)).toBe(45);
  });

  it('are read from the v1beta1 layout too', () => {
    const old = {
      ...claim(),
      spec: { devices: { requests: [{ name: 'gpu', tolerations: [anyTaint({ seconds: 8 })] }] } },
    };
    const basic = { ...sick, spec: { ...sick.spec, devices: [{ name: 'gpu-0', basic: { taints: [xid()] } }] } };
    expect(deadline(basic, pod(), old)).toBe(8);
  });
});

describe('rules', () => {
  it.each([
    ['no selector taints nothing', null, undefined],
    ['an empty selector taints everything', {}, 0],
    ['all: true taints everything', { all: true }, 0],
    ['all: false taints nothing', { all: false }, undefined],
    ['every field must match', { driver: DRIVER, pool: 'node-1', device: 'gpu-1' }, undefined],
    ['a device name alone reaches every pool', { device: 'gpu-0' }, 0],
    ['a device class is not widened to its driver', { driver: DRIVER, deviceClassName: 'a100' }, undefined],
    ['a CEL selector is not widened', { selectors: [{ cel: { expression: 'false' } }] }, undefined],
    ['an empty list of CEL selectors narrows nothing', { driver: DRIVER, selectors: [] }, 0],
  ])('%s', (_, selector, expected) => expect(deadline(slice(), job(), rule({ selector }))).toBe(expected));

  it('apply to a device that no slice lists', () => expect(deadline(job(), rule())).toBe(0));

  it('say why they are skipped', () => {
    const skipped = trim('DeviceTaintRule', rule({ selector: { deviceClassName: 'a100' } }));
    expect(ruleWarning(skipped)).toMatch(/drain is skipped: Drover cannot evaluate deviceClassName/);
  });
});

describe('pools', () => {
  it('count only their highest generation', () => {
    expect(deadline(sick, slice({ name: 'next', generation: 2, devices: { 'gpu-9': [] } }), job())).toBeUndefined();
  });

  it('of another driver are other pools', () => {
    const namesake = slice({ name: 'nics', generation: 9 });
    expect(deadline(sick, { ...namesake, spec: { ...namesake.spec, driver: 'nic.example.com' } }, job())).toBe(0);
  });

  it('take now for a missing timeAdded', () => {
    expect(deadline(slice({ taints: [xid({ added: null })] }), job({ tolerations: [anyTaint({ seconds: 60 })] }))).toBe(
      65,
    );
  });
});

describe('pods', () => {
  const extended = pod({
    spec: { resourceClaims: undefined },
    status: { extendedResourceClaimStatus: { resourceClaimName: 'train-gpu' } },
  });

  it('hold the claim made for an extended resource', () => {
    expect(deadline(sick, extended, claim({ owner: extended }))).toBe(0);
  });

  it('do not hold it if it is reserved for another UID, or not theirs', () => {
    expect(deadline(sick, extended, claim({ owner: extended, pods: [pod({ uid: 'other' })] }))).toBeUndefined();
    expect(deadline(sick, extended, claim())).toBeUndefined();
  });

  it('of a shared claim are evicted though an earlier holder is gone', () => {
    const [a, b] = ['a', 'b'].map((name) =>
      pod({ name, spec: { resourceClaims: [{ name: 'gpu', resourceClaimName: 'shared' }] } }),
    );
    expect(deadlines(sick, b, claim({ name: 'shared', pods: [a, b] }))).toEqual({ b: 0 });
  });

  it('hold a claim that is reserved for their PodGroup', () => {
    const forGroup = claim();
    forGroup.status.reservedFor = [{ apiGroup: 'scheduling.k8s.io', resource: 'podgroups', name: 'gang', uid: 'g' }];
    const inGroup = (podGroupName) => pod({ spec: { schedulingGroup: { podGroupName } } });
    expect([deadline(sick, forGroup, inGroup('gang')), deadline(sick, forGroup, inGroup('other'))]).toEqual([
      0,
      undefined,
    ]);
  });

  it('take the earliest deadline over all their claims', () => {
    const two = pod({ spec: { resourceClaims: ['x', 'y'].map((name) => ({ name, resourceClaimName: name })) } });
    const claims = [
      claim({ name: 'x', tolerations: [anyTaint({ seconds: 90 })] }),
      claim({ name: 'y', tolerations: [anyTaint({ seconds: 20 })] }),
    ];
    expect(deadline(sick, two, claims)).toBe(20);
  });

  it.each([
    ['succeeded', { status: { phase: 'Succeeded' } }],
    ['failed', { status: { phase: 'Failed' } }],
    ['terminating', { metadata: { deletionTimestamp: '2026-01-01T03:00:00Z' } }],
  ])('that are %s are left alone', (_, fields) => expect(deadline(sick, claim(), pod(fields))).toBeUndefined());

  it('get no exemption from NoExecute for admin access', () => {
    expect(deadline(sick, job({ result: { adminAccess: true } }))).toBe(0);
  });
});
