import { expect, it } from 'vitest';
import { withDefaults } from '../../shared/model/default-policy.ts';
import { policySchema } from '../../shared/model/policy.ts';

it('gives a stored policy the defaults of the schema at every depth', () => {
  const rollout = { name: 'a', namespace: 'b', selector: 'c' };
  const sparse = {
    version: 1,
    eviction: { escalate: [{ name: 'x', key: 'k' }], breaker: { maxNodes: 3 } },
    pools: { publish: 'status' },
    rollouts: [
      rollout,
      {
        ...rollout,
        name: 'd',
        canary: {},
        windows: [{ from: '01:00', to: '02:00' }],
        upgradePolicy: { drain: { enable: true } },
      },
    ],
  };
  for (const stored of [sparse, { version: 1, eviction: { breaker: 'off' } }])
    expect(withDefaults(stored)).toEqual(policySchema.parse(stored));
});
