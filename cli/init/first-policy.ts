import example from '../../examples/policy.yaml?raw';
import type { Snapshot } from '../../shared/model/objects/parse.ts';
import { hasNvidiaSlices } from '../doctor/escalation.ts';
import { formatYaml } from '../output/print.ts';

const START = `# Drover only records what it would do until the mode is "enforce".
version: 1
mode: observe
`;

/** The example's own text, so the two cannot differ, and the comments come along. */
const EVICTION = /^eviction:.*?(?=^\S)/ms.exec(example)?.[0];

const NO_EVICTION = `
# NVIDIA's DRA driver was not found. Once it runs, "drover init" also writes rules for its health taints.

`;

/** `repair` is YAML. */
export function firstPolicyYaml(seen: Pick<Snapshot, 'ResourceSlice'>, repair: string, rollouts: object[]): string {
  const eviction = hasNvidiaSlices(seen) ? EVICTION : NO_EVICTION;
  return `${START}${eviction}${repair}\n\n${formatYaml({ rollouts })}\n`;
}
