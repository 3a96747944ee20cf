version: 1
description: A new kernel reaches four nodes. Jobs have a day to finish, so only the one that runs for a week is interrupted.
fleet: { nodes: 4 }
jobs: jobs.csv
policy:
  version: 1
  mode: enforce
  rollouts:
    - name: kernel
      nodes:
        until: { kernelVersion: 6.8.0-1031-aws }
        provider: aws
      upgradePolicy: { autoUpgrade: true, maxParallelUpgrades: 2, maxUnavailable: 50% }
      letJobsFinishSeconds: 86400    # with 0, three jobs are interrupted
