// The pods that Drover makes on a node from a PodTemplate, to reboot it or to test it.

import { fieldsAt, isRecord, type Json } from '../../model/json.ts';
import type { ObjectRef, RawObject } from '../../model/kinds.ts';
import type { Node } from '../../model/objects/node.ts';
import { ownMetadata } from './remediation.ts';

/** Only the scheduler allocates a pod's claims, so a pod that has some is sent to its node by affinity. */
function placement({ resourceClaims }: Json, { name }: Node): Json {
  if (!resourceClaims) return { nodeName: name };
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] }];
  return {
    nodeName: undefined,
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  };
}

/** The pod runs once, whatever the node's taints. As the Node controls it, no drain takes it for a workload. */
export function podFrom(source: RawObject, ref: ObjectRef, node: Node, mark: Parameters<typeof ownMetadata>[3]) {
  const template = isRecord(source.template) ? source.template : {};
  const spec = isRecord(template.spec) ? template.spec : {};
  const told = Object.entries({ DROVER_NODE_NAME: node.name, DROVER_BOOT_ID: node.bootID ?? '' });
  const containers = (key: string) =>
    fieldsAt(spec, key).map((container) => ({
      ...container,
      terminationMessagePolicy: 'FallbackToLogsOnError',
      env: [...told.map(([name, value]) => ({ name, value })), ...fieldsAt(container, 'env')],
    }));
  const metadata = ownMetadata(template, ref, node, mark);
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { ...metadata, ownerReferences: metadata.ownerReferences.map((each) => ({ ...each, controller: true })) },
    spec: {
      ...spec,
      ...placement(spec, node),
      restartPolicy: 'Never',
      tolerations: [{ operator: 'Exists' }],
      initContainers: spec.initContainers && containers('initContainers'),
      containers: containers('containers'),
    },
  };
}
