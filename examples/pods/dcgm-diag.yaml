# DCGM's diagnostics at level 3, which loads the GPUs and so can find a slow one. It has not run on GPUs.
#   tests: [{ podTemplate: drover/dcgm-diag, timeoutSeconds: 3600, inconclusiveExitCodes: [217, 222, 235] }]
# Those codes mean: a run is under way, the GPUs are in use, and DCGM cannot be reached.
apiVersion: v1
kind: PodTemplate
metadata:
  name: dcgm-diag
  namespace: drover
template:
  spec:
    automountServiceAccountToken: false
    containers:
      - name: dcgm-diag
        image: nvcr.io/nvidia/cloud-native/dcgm:4.7.0-ubuntu24.04
        securityContext:
          capabilities: { add: [SYS_ADMIN] }
        resources:
          # All of the node's GPUs.
          limits: { nvidia.com/gpu: 8 }
        command:
          - sh
          - -c
          - |
            nv-hostengine || exit 235
            exec dcgmi diag --run 3
