import { load } from 'js-yaml';
import { firstPolicy, TEST_TEMPLATES } from '../init/first-policy.ts';
import { handOverSteps } from '../init/hand-over.ts';
import { allRollouts } from '../init/node-rollout.ts';
import { takeOvers } from '../init/take-over.ts';
import { loadCluster } from '../input/cluster.ts';
import { formatJson } from '../output/print.ts';
import { plain, printWarning } from '../output/terminal.ts';
import { DroverCommand, type ViewOptions } from './command.ts';
import type { InputOptions } from './options.ts';

async function writeFirstPolicy({ output, ...sources }: InputOptions & ViewOptions): Promise<void> {
  const cluster = await loadCluster({ ...sources, podTemplates: TEST_TEMPLATES });
  const found = takeOvers(cluster, printWarning);
  const drivers = found.map(({ rollout }) => rollout);
  const rollouts = allRollouts(drivers, cluster.snapshot);
  const { yaml, warnings } = firstPolicy(cluster, rollouts);
  process.stdout.write(output === 'json' ? `${formatJson(load(yaml))}\n` : yaml);
  for (const warning of warnings) printWarning(warning);

  if (rollouts.length === 0)
    printWarning(
      'the policy has no rollout, as no ClusterPolicy, NVIDIADriver or DaemonSet installs NVIDIA\'s driver; a dump needs the output of "kubectl get clusterpolicies.nvidia.com,nvidiadrivers,daemonsets -A -o yaml"',
    );
  if (found.length === 0) return;
  for (const { rollout, from } of found) {
    if (!from)
      printWarning(`the rollout ${rollout.name} has the default limits, as no ClusterPolicy or NVIDIADriver gives any`);
    else if (!rollout.upgradePolicy.autoUpgrade)
      printWarning(
        `autoUpgrade is off in ${from.kind} ${from.name}, and so in the rollout ${rollout.name}; turn it on there when you want upgrades`,
      );
  }
  process.stderr.write(`\n${handOverSteps(cluster, found).split('\n').map(plain).join('\n')}\n`);
}

export const init = new DroverCommand('init')
  .inputs('filename', 'kubeconfig', 'context')
  .description(
    "write a first policy, with repair, rules for NVIDIA's health taints and rollouts for drivers or node images",
  )
  .outputOption('yaml')
  .examples({
    'From the current cluster; the steps of the hand-over go to stderr': 'drover init > policy.yaml',
    'From a dump': 'drover init -f dump.yaml > policy.yaml',
  })
  .action(writeFirstPolicy);
