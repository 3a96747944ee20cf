// The tests of examples/pods that a cluster has.
import type { LoadedCluster } from '../input/cluster.ts';
import { objectsOfKind } from './take-over.ts';

/** By the PodTemplate's name, as the examples' comments give them. */
const SETTINGS = {
  'dcgm-diag': 'timeoutSeconds: 3600, inconclusiveExitCodes: [217, 222, 235]',
  'nccl-bandwidth': 'timeoutSeconds: 900',
};

export const TEST_TEMPLATES = Object.keys(SETTINGS).map((name) => ({ namespace: 'drover', name }));

/** `tests` as YAML, indented for the `repair` block. Empty if there are none. */
export function testsBlock(cluster: LoadedCluster): string {
  const templates = objectsOfKind(cluster, 'PodTemplate').map(({ raw }) => raw.metadata);
  const tests = Object.entries(SETTINGS).flatMap(([name, settings]) => {
    const template = templates.find((each) => each.name === name);
    return template
      ? `    - { podTemplate: ${JSON.stringify(`${template.namespace ?? 'default'}/${name}`)}, ${settings} }`
      : [];
  });
  return tests.length > 0 ? `  tests:\n${tests.join('\n')}` : '';
}
