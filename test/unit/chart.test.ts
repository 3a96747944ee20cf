// The chart's files that are made from the source. `npm test -- test/unit/chart -u` writes them again.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump, load } from 'js-yaml';
import { expect, it } from 'vitest';
import * as z from 'zod';
import manifest from '../../package.json' with { type: 'json' };
import { admissionManifests } from '../../shared/cluster/admission.ts';
import { deploymentManifests } from '../../shared/cluster/deployment.ts';
import { policyManifests, REMEDIATION_VERBS, rbacManifests } from '../../shared/cluster/rbac.ts';
import { policySchema } from '../../shared/model/policy.ts';
import { ROOT } from '../support/cli.ts';

const path = (name) => join(ROOT, 'chart', name);
const read = (name) => load(readFileSync(path(name), 'utf8'));

const rolesIn = (manifests) =>
  manifests.flatMap(({ metadata: { name, namespace }, rules }) => (rules ? { name, namespace, rules } : []));
const beyond = (roles, fewer) => roles.filter(({ name }) => !fewer.some((each) => each.name === name));

it('the chart has the rights and the pod of "drover manifests"', async () => {
  const [reading, usual, all] = [{ readOnly: true }, {}, { notices: true }].map((each) => rolesIn(rbacManifests(each)));
  const policy = policySchema.parse({ version: 1, repair: { provider: { podTemplate: 'namespace/name' } } });
  const deployment = deploymentManifests({ namespace: '', image: '', policy: '' }).at(-1);
  const generated = {
    roles: { read: reading, act: beyond(usual, reading), notices: beyond(all, usual) },
    podRules: rolesIn(policyManifests(policy))[0].rules,
    remediationVerbs: REMEDIATION_VERBS,
    admission: admissionManifests(),
    pod: deployment.spec.template.spec,
  };
  const text = dump(generated, { noRefs: true, lineWidth: -1 });
  const head = '# Made from shared/cluster by "npm test -- test/unit/chart -u". Do not edit.';
  await expect(`${head}\n${text}`).toMatchFileSnapshot(path('files/generated.yaml'));
});

it("the values' schema has the policy's", async () => {
  const { $schema, ...policy } = z.toJSONSchema(policySchema, { io: 'input', target: 'draft-7' });
  const schema = read('values.schema.json');
  const current = { ...schema, properties: { ...schema.properties, policy } };
  await expect(`${JSON.stringify(current, null, 2)}\n`).toMatchFileSnapshot(path('values.schema.json'));
});

it("the chart has the package's version", () => {
  expect(read('Chart.yaml')).toMatchObject({ version: manifest.version, appVersion: manifest.version });
});
