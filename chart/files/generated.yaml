# Made from shared/cluster by "npm test -- test/unit/chart -u". Do not edit.
roles:
  read:
    - name: drover-watch-read
      rules:
        - apiGroups:
            - ''
          resources:
            - pods
            - nodes
          verbs:
            - list
            - watch
        - apiGroups:
            - resource.k8s.io
          resources:
            - resourceclaims
            - resourceslices
            - devicetaintrules
          verbs:
            - list
            - watch
        - apiGroups:
            - apps
          resources:
            - daemonsets
            - controllerrevisions
          verbs:
            - list
            - watch
        - apiGroups:
            - karpenter.sh
          resources:
            - nodepools
            - nodeclaims
          verbs:
            - list
            - watch
        - apiGroups:
            - nvidia.com
          resources:
            - clusterpolicies
            - nvidiadrivers
          verbs:
            - list
            - watch
    - name: drover-evict-read
      rules:
        - apiGroups:
            - ''
          resources:
            - pods
          verbs:
            - get
        - apiGroups:
            - resource.k8s.io
          resources:
            - devicetaintrules
          verbs:
            - get
        - apiGroups:
            - resource.k8s.io
          resources:
            - resourceslices
          verbs:
            - list
    - name: drover-upgrade-node-read
      rules:
        - apiGroups:
            - ''
          resources:
            - nodes
          verbs:
            - get
        - apiGroups:
            - ''
          resources:
            - pods
          verbs:
            - list
        - apiGroups:
            - resource.k8s.io
          resources:
            - resourceclaims
          verbs:
            - get
        - apiGroups:
            - resource.k8s.io
          resources:
            - resourceslices
          verbs:
            - list
        - apiGroups:
            - apps
          resources:
            - daemonsets
          verbs:
            - get
        - apiGroups:
            - apps
          resources:
            - controllerrevisions
          verbs:
            - list
        - apiGroups:
            - policy
          resources:
            - poddisruptionbudgets
          verbs:
            - list
        - apiGroups:
            - batch
          resources:
            - jobs
          verbs:
            - get
        - apiGroups:
            - jobset.x-k8s.io
          resources:
            - jobsets
          verbs:
            - get
    - name: drover-repair-machine-read
      rules:
        - apiGroups:
            - ''
          resources:
            - nodes
          verbs:
            - get
        - apiGroups:
            - ''
          resources:
            - pods
          verbs:
            - list
        - apiGroups:
            - resource.k8s.io
          resources:
            - resourceclaims
          verbs:
            - get
        - apiGroups:
            - resource.k8s.io
          resources:
            - resourceslices
          verbs:
            - list
        - apiGroups:
            - karpenter.sh
          resources:
            - nodeclaims
          verbs:
            - list
    - name: drover-recount-read
      rules:
        - apiGroups:
            - ''
          resources:
            - nodes
          verbs:
            - get
        - apiGroups:
            - ''
          resources:
            - pods
          verbs:
            - list
        - apiGroups:
            - policy
          resources:
            - poddisruptionbudgets
          verbs:
            - list
        - apiGroups:
            - karpenter.sh
          resources:
            - nodepools
          verbs:
            - get
    - name: drover-lease-read
      namespace: kube-system
      rules:
        - apiGroups:
            - coordination.k8s.io
          resources:
            - leases
          verbs:
            - get
          resourceNames:
            - drover
  act:
    - name: drover-evict-act
      rules:
        - apiGroups:
            - ''
          resources:
            - pods
          verbs:
            - delete
        - apiGroups:
            - ''
          resources:
            - pods/status
          verbs:
            - patch
        - apiGroups:
            - ''
          resources:
            - pods/eviction
            - events
          verbs:
            - create
    - name: drover-upgrade-node-act
      rules:
        - apiGroups:
            - ''
          resources:
            - nodes
            - pods/status
          verbs:
            - patch
        - apiGroups:
            - ''
          resources:
            - pods
          verbs:
            - delete
        - apiGroups:
            - ''
          resources:
            - pods/eviction
            - events
          verbs:
            - create
    - name: drover-repair-machine-act
      rules:
        - apiGroups:
            - karpenter.sh
          resources:
            - nodeclaims
          verbs:
            - delete
    - name: drover-recount-act
      rules:
        - apiGroups:
            - ''
          resources:
            - events
          verbs:
            - create
        - apiGroups:
            - karpenter.sh
          resources:
            - nodepools/status
          verbs:
            - patch
    - name: drover-lease-act
      namespace: kube-system
      rules:
        - apiGroups:
            - coordination.k8s.io
          resources:
            - leases
          verbs:
            - create
        - apiGroups:
            - coordination.k8s.io
          resources:
            - leases
          verbs:
            - patch
          resourceNames:
            - drover
  notices:
    - name: drover-notices
      rules:
        - apiGroups:
            - ''
          resources:
            - pods
          verbs:
            - patch
podRules:
  - apiGroups:
      - ''
    resources:
      - podtemplates
    verbs:
      - get
    resourceNames:
      - name
  - apiGroups:
      - ''
    resources:
      - pods
    verbs:
      - get
      - create
      - delete
remediationVerbs:
  template:
    - get
  object:
    - get
    - create
    - delete
admission:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: drover-no-execute-names-a-pool
      labels:
        app.kubernetes.io/name: drover
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
          - apiGroups:
              - resource.k8s.io
            apiVersions:
              - '*'
            operations:
              - CREATE
              - UPDATE
            resources:
              - devicetaintrules
      validations:
        - expression: object.spec.taint.effect != 'NoExecute' || object.spec.?deviceSelector.?pool.orValue('') != '' || object.metadata.?annotations[?'drover/wide-eviction-intended'].orValue('') == 'true' || (oldObject != null && oldObject.spec == object.spec)
          message: 'a NoExecute rule that names no pool can evict pods across the whole cluster. Set spec.deviceSelector.pool; or check it with "drover plan --kubeconfig FILE -f RULE" and annotate it drover/wide-eviction-intended: "true"'
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: drover-no-execute-names-a-pool
      labels:
        app.kubernetes.io/name: drover
    spec:
      policyName: drover-no-execute-names-a-pool
      validationActions:
        - Deny
pod:
  serviceAccountName: drover
  nodeSelector:
    kubernetes.io/os: linux
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - key: nvidia.com/gpu.count
                operator: DoesNotExist
              - key: karpenter.k8s.aws/instance-gpu-count
                operator: DoesNotExist
              - key: karpenter.k8s.aws/instance-accelerator-count
                operator: DoesNotExist
              - key: eks.amazonaws.com/instance-gpu-count
                operator: DoesNotExist
              - key: k8s.amazonaws.com/accelerator
                operator: DoesNotExist
              - key: cloud.google.com/gke-accelerator
                operator: DoesNotExist
              - key: kubernetes.azure.com/accelerator
                operator: DoesNotExist
              - key: nvidia.com/gpu.present
                operator: NotIn
                values:
                  - 'true'
              - key: feature.node.kubernetes.io/pci-10de.present
                operator: NotIn
                values:
                  - 'true'
              - key: feature.node.kubernetes.io/amd-gpu
                operator: NotIn
                values:
                  - 'true'
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: drover
      image: ''
      args:
        - run
        - '--policy=/etc/drover/policy.yaml'
        - '--metrics-port=9090'
        - '--metrics-host=$(POD_IP)'
      workingDir: /var/lib/drover
      env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: DROVER_WEBHOOK_URL
          valueFrom:
            secretKeyRef:
              name: drover-webhook
              key: url
              optional: true
      ports:
        - name: http
          containerPort: 9090
      startupProbe:
        httpGet:
          path: /healthz
          port: http
        timeoutSeconds: 5
        periodSeconds: 5
        failureThreshold: 60
      livenessProbe:
        httpGet:
          path: /healthz
          port: http
        timeoutSeconds: 5
        periodSeconds: 20
        failureThreshold: 6
      readinessProbe:
        httpGet:
          path: /readyz
          port: http
        timeoutSeconds: 5
        periodSeconds: 10
      resources:
        requests:
          cpu: 100m
          memory: 512Mi
        limits:
          memory: 2Gi
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop:
            - ALL
      volumeMounts:
        - name: state
          mountPath: /var/lib/drover
        - name: policy
          mountPath: /etc/drover
          readOnly: true
  volumes:
    - name: state
      persistentVolumeClaim:
        claimName: drover
    - name: policy
      configMap:
        name: drover
