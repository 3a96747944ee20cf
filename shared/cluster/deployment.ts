// What runs Drover inside the cluster that it looks after.

/** Labels that only a node with accelerators has. */
const GPU_LABELS = [
  'nvidia.com/gpu.count',
  'karpenter.k8s.aws/instance-gpu-count',
  'karpenter.k8s.aws/instance-accelerator-count',
  'eks.amazonaws.com/instance-gpu-count',
  'k8s.amazonaws.com/accelerator',
  'cloud.google.com/gke-accelerator',
  'kubernetes.azure.com/accelerator',
];
/** Labels that are "true" on one. */
const GPU_FLAGS = [
  'nvidia.com/gpu.present',
  'feature.node.kubernetes.io/pci-10de.present',
  'feature.node.kubernetes.io/amd-gpu',
];

/** The image's user. */
const USER = 1000;
const HOME = '/var/lib/drover';
const PORT = 9090;

interface DeploymentOptions {
  namespace: string;
  image: string;
  clusterName?: string;
  /** The text of the policy's file. */
  policy: string;
}

function containerOf({ image, clusterName }: DeploymentOptions) {
  const probe = (path: string, more: object) => ({ httpGet: { path, port: 'http' }, timeoutSeconds: 5, ...more });
  return {
    name: 'drover',
    image,
    args: [
      'run',
      '--policy=/etc/drover/policy.yaml',
      `--metrics-port=${PORT}`,
      '--metrics-host=$(POD_IP)',
      ...(clusterName ? [`--cluster-name=${clusterName}`] : []),
    ],
    // The default state folder is then on the volume, for `kubectl exec` too.
    workingDir: HOME,
    env: [
      { name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
      {
        name: 'DROVER_WEBHOOK_URL',
        valueFrom: { secretKeyRef: { name: 'drover-webhook', key: 'url', optional: true } },
      },
    ],
    ports: [{ name: 'http', containerPort: PORT }],
    startupProbe: probe('/healthz', { periodSeconds: 5, failureThreshold: 60 }),
    livenessProbe: probe('/healthz', { periodSeconds: 20, failureThreshold: 6 }),
    readinessProbe: probe('/readyz', { periodSeconds: 10 }),
    resources: { requests: { cpu: '100m', memory: '512Mi' }, limits: { memory: '2Gi' } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    volumeMounts: [
      { name: 'state', mountPath: HOME },
      // The whole ConfigMap: the kubelet never updates a subPath.
      { name: 'policy', mountPath: '/etc/drover', readOnly: true },
    ],
  };
}

/** Its service account is `drover`, to which the caller binds the roles. */
export function deploymentManifests(options: DeploymentOptions) {
  const { namespace, policy } = options;
  const labels = { 'app.kubernetes.io/name': 'drover' };
  const metadata = { name: 'drover', namespace, labels };
  const matchExpressions = [
    ...GPU_LABELS.map((key) => ({ key, operator: 'DoesNotExist' })),
    ...GPU_FLAGS.map((key) => ({ key, operator: 'NotIn', values: ['true'] })),
  ];
  const pod = {
    serviceAccountName: 'drover',
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    affinity: {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] } },
    },
    securityContext: {
      runAsNonRoot: true,
      runAsUser: USER,
      runAsGroup: USER,
      fsGroup: USER,
      fsGroupChangePolicy: 'OnRootMismatch',
      seccompProfile: { type: 'RuntimeDefault' },
    },
    containers: [containerOf(options)],
    volumes: [
      { name: 'state', persistentVolumeClaim: { claimName: 'drover' } },
      { name: 'policy', configMap: { name: 'drover' } },
    ],
  };
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'policy.yaml': policy } },
    {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata,
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '5Gi' } } },
    },
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata,
      spec: {
        replicas: 1,
        // One process at a time can hold the folder.
        strategy: { type: 'Recreate' },
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: pod },
      },
    },
  ];
}
