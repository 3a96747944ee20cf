// The labels and annotations of other projects that more than one part of Drover reads.

export const HOSTNAME_LABEL = 'kubernetes.io/hostname';

export const INSTANCE_TYPE_LABEL = 'node.kubernetes.io/instance-type';

/** On a DaemonSet's pods and revisions. */
export const REVISION_LABEL = 'controller-revision-hash';

/** On a DaemonSet's pods: the generation of the template that each was made from. */
export const GENERATION_LABEL = 'pod-template-generation';

export const NODE_POOL_LABEL = 'karpenter.sh/nodepool';

/** `auto` on a node of EKS Auto Mode. */
export const COMPUTE_TYPE_LABEL = 'eks.amazonaws.com/compute-type';

/** Keeps Karpenter from replacing a node that looks unhealthy, as one without a driver does. */
export const REPAIR_HOLD = 'karpenter.sh/do-not-repair';

/** The annotations that keep Cluster Autoscaler and Karpenter from removing a node that looks idle. */
export const SCALE_DOWN_HOLDS = ['cluster-autoscaler.kubernetes.io/scale-down-disabled', 'karpenter.sh/do-not-disrupt'];

/** NVSentinel has taken the node. */
export const QUARANTINE_ANNOTATION = 'quarantineHealthEvent';
/** Lists, as JSON, the taints that NVSentinel has put on the node. */
export const QUARANTINE_TAINTS_ANNOTATION = 'quarantineHealthEventAppliedTaints';

export const HYPERPOD_HEALTH_LABEL = 'sagemaker.amazonaws.com/node-health-status';
