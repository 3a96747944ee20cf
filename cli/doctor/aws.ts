// Whether the provider aws would work with this user's credentials. Nothing here changes an instance.

import { awsMachines, checkCredentials, dryRunReboot } from '../../shared/aws/machines.ts';
import { regionOf } from '../../shared/aws/regions.ts';
import { instanceOf, isAutoMode } from '../../shared/engine/actions/calls.ts';
import { groupBy } from '../../shared/model/collections.ts';
import type { MachineRemedy } from '../../shared/model/fault.ts';
import { NODE_POOL_LABEL } from '../../shared/model/labels.ts';
import type { Node } from '../../shared/model/objects/node.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { type InstanceRef, MachineRefusal } from '../../shared/model/ports.ts';
import { type Finding, findingsOf } from './finding.ts';
import { type HealthObjects, nodesOfRollout, nodesUnderRepairPolicy } from './nodes.ts';

const { warn, fail, verdict } = findingsOf('provider aws');

const STACK = 'a stack has roles of its own';
const SIGN_IN = `give "drover run" working credentials of the cluster's AWS account, as for the AWS CLI; ${STACK}`;

interface Machine {
  node: Node;
  instance: InstanceRef;
  /** What the policy may ask of AWS for it. */
  remedies: MachineRemedy[];
}

/** Undefined if the call went through. */
async function problemOf(call: Promise<void>, refused: (why: string) => Finding): Promise<Finding | undefined> {
  try {
    await call;
    return undefined;
  } catch (error) {
    if (!(error instanceof MachineRefusal)) throw error;
    if (!error.transient) return refused(error.message);
    return warn(`not checked, as AWS gave no answer: ${error.message}`, 'check your way to AWS, and try again');
  }
}

const unusable = (why: string) => fail(`no node could be rebooted or replaced: ${why}`, SIGN_IN);

/** One instance stands for the others of its region. A Ready node's is sure to be running. */
async function checkRegion(machines: Machine[]): Promise<Finding[]> {
  const running = machines.filter(({ node }) => !node.notReady);
  const [first] = running;
  const aws = awsMachines();
  const read = first ? aws.prepare(first.instance, 'reboot') : checkCredentials(machines[0]?.instance.zone ?? '');
  const denied = await problemOf(read, unusable);
  if (denied) return [denied];

  const rebootable = running.find(({ node, remedies }) => remedies.includes('reboot') && !isAutoMode(node));
  const inGroup = running.find(
    ({ node, remedies }) => remedies.includes('replace') && !(NODE_POOL_LABEL in node.labels) && !isAutoMode(node),
  );
  const problems = [
    rebootable &&
      (await problemOf(dryRunReboot(rebootable.instance), (why) =>
        fail(`${rebootable.node.name} could not be rebooted: ${why}`, `allow ec2:RebootInstances; ${STACK}`),
      )),
    inGroup &&
      (await problemOf(aws.prepare(inGroup.instance, 'replace'), (why) =>
        warn(
          `${inGroup.node.name} could not be replaced: ${why}`,
          'see to that, or leave the node out of what replaces machines',
        ),
      )),
  ];
  const tried = rebootable ? `, and a dry run of rebooting ${rebootable.node.name}` : '';
  return verdict(problems, `EC2 accepts your credentials${tried}`);
}

/** Each node with each remedy that repairs or rollouts leave to the provider aws. */
function remediesByAws(seen: HealthObjects, policy: Policy): { node: Node; remedy: MachineRemedy }[] {
  const { repair, rollouts, accelerators } = policy;
  const remedies: MachineRemedy[] = repair?.replace ? ['reboot', 'replace'] : ['reboot'];
  const repaired = repair?.provider === 'aws' ? nodesUnderRepairPolicy(seen, policy) : [];
  return [
    ...repaired.flatMap((node) => remedies.map((remedy) => ({ node, remedy }))),
    ...rollouts.flatMap((rollout) => {
      const { provider, action: remedy = 'hold' } = rollout.nodes ?? {};
      if (provider !== 'aws' || remedy === 'hold') return [];
      return nodesOfRollout(rollout, seen, accelerators).map((node) => ({ node, remedy }));
    }),
  ];
}

export async function checkAws(seen: HealthObjects, policy: Policy): Promise<Finding[]> {
  const machines = [...groupBy(remediesByAws(seen, policy), ({ node }) => node)].flatMap(([node, uses]) => {
    const instance = instanceOf(node);
    return typeof instance === 'string' ? [] : { node, instance, remedies: uses.map(({ remedy }) => remedy) };
  });
  const regions = [...groupBy(machines, ({ instance }) => regionOf(instance.zone)).values()];
  const findings = await Promise.all((regions.length > 0 ? regions : [[]]).map((each) => checkRegion(each)));
  return findings.flat();
}
