import * as z from 'zod';
import { POLICY } from './policy-defaults.ts';
import { count } from './policy-fields.ts';

const taintKeys = z.array(z.string().min(1));

export const poolsPolicy = z.strictObject({
  labels: z
    .array(z.string().min(1))
    .default(POLICY.pools.labels)
    .describe("The node labels that name a node's pool; the first that it has counts."),
  publish: z
    .enum(['none', 'condition', 'status'])
    .default(POLICY.pools.publish)
    .describe('What is written to Karpenter NodePools.'),
  nodeClasses: z
    .array(z.string().regex(/^[^/\s]+\/[^/\s]+$/, 'expected GROUP/KIND, such as karpenter.k8s.aws/EC2NodeClass'))
    .default(POLICY.pools.nodeClasses)
    .describe('A NodePool is counted if its nodeClassRef has one of these, as GROUP/KIND.'),
  startupTaints: taintKeys
    .default(POLICY.pools.startupTaints)
    .describe('Keys of taints that a node has only until it is ready. A last * makes a prefix.'),
  statusTaints: taintKeys
    .default(POLICY.pools.statusTaints)
    .describe('Keys of other taints that a fresh node lacks. A last * makes a prefix.'),
  coverageGraceSeconds: count
    .max(86_400)
    .default(POLICY.pools.coverageGraceSeconds)
    .describe("How long a node may lack a DaemonSet's pod before CoverageChanged is published."),
});

export type PoolsPolicy = z.output<typeof poolsPolicy>;
