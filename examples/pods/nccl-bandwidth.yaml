# An all-reduce among the GPUs of one node. It fails on wrong data or low bandwidth. It has not run on GPUs.
#   tests: [{ podTemplate: drover/nccl-bandwidth, timeoutSeconds: 900 }]
apiVersion: v1
kind: PodTemplate
metadata:
  name: nccl-bandwidth
  namespace: drover
template:
  spec:
    automountServiceAccountToken: false
    volumes:
      - { name: shm, emptyDir: { medium: Memory } }
    containers:
      - name: nccl-bandwidth
        image: nvcr.io/nvidia/pytorch:26.01-py3
        env:
          # In GB/s. Set it to what a healthy node of yours reaches: the test fails below 90% of it.
          - { name: NCCL_TESTS_MIN_BW, value: "200" }
          - { name: GPUS, value: "8" }
        volumeMounts:
          - { name: shm, mountPath: /dev/shm }
        resources:
          # All of the node's GPUs.
          limits: { nvidia.com/gpu: 8 }
        command:
          - sh
          - -c
          - |
            # The bandwidth is a mean over all sizes, so small ones are left out.
            exec all_reduce_perf_mpi -b 1G -e 4G -f 2 -g "$GPUS"
