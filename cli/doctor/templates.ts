// Whether the templates that the policy names are in the cluster, with the roles for them.

import type { Cluster } from '../../shared/cluster/cluster.ts';
import { policyManifests, templatesOf } from '../../shared/cluster/rbac.ts';
import { keyOf, refOf } from '../../shared/model/kinds.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { grant, HELM_POLICY } from '../output/rights.ts';
import { type Finding, findingsOf } from './finding.ts';
import type { Probe } from './probe.ts';

const { ok, warn, fail } = findingsOf('templates');

/** The chart names a role `NAME:NAMESPACE`, after its release's namespace. It needs no `-read` twin, which is for Lambda. */
async function chartHasRole(probe: Probe, path: string, name: string): Promise<boolean> {
  const { json } = await probe({ method: 'GET', path });
  const { items = [] } = (json ?? {}) as { items?: { metadata: { name: string } }[] };
  return items.some(({ metadata }) => metadata.name.startsWith(`${name.replace(/-read$/, '')}:`));
}

/** An admin may do everything, so asking for one's own rights would not show that Drover lacks them. */
async function missingRoles(probe: Probe, policy: Policy): Promise<string[]> {
  const roles = policyManifests(policy).filter((manifest) => 'rules' in manifest);
  const missing = await Promise.all(
    roles.map(async ({ apiVersion, kind, metadata: { name, namespace } }) => {
      const scope = namespace ? `namespaces/${namespace}/roles` : 'clusterroles';
      const path = `/apis/${apiVersion}/${scope}`;
      const { status } = await probe({ method: 'GET', path: `${path}/${name}` });
      return status === 404 && !(await chartHasRole(probe, path, name)) ? `${kind} ${keyOf({ name, namespace })}` : [];
    }),
  );
  return missing.flat();
}

export async function checkTemplates(cluster: Cluster, probe: Probe, policy: Policy): Promise<Finding[]> {
  const { templates, podTemplates } = templatesOf(policy);
  const refs = [...podTemplates.map((key) => ({ apiVersion: 'v1', kind: 'PodTemplate', ...refOf(key) })), ...templates];
  const found = await Promise.all(
    refs.map(async (ref) => {
      const name = `${ref.kind} ${keyOf(ref)}`;
      if (await cluster.getObject(ref)) return ok(`${name} is there`);
      const examples = ref.kind === 'PodTemplate' ? '; examples/pods has some to start from' : '';
      return fail(`there is no ${name}, which the policy names`, `create it, or correct the name${examples}`);
    }),
  );
  const roles = await missingRoles(probe, policy);
  const remedy = `${grant(['--policy FILE'])} (with the flags that you gave before); with Helm, ${HELM_POLICY} instead`;
  return roles.length > 0 ? [...found, warn(`there is no ${roles.join(', and no ')}`, remedy)] : found;
}
