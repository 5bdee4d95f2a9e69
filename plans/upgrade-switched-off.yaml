title: A node that is cordoned when automatic upgrades are switched off SHOULD recover once they are on again.
level: advisory
setup: nvidia-driver
gpus: 1
steps:
  # The budget covers every pod of the workloads' namespace, and holds the upgrade on a cordoned node.
  - run-workloads
  - block-drain: {labels: {}}
  - edit-spec: {kind: NVIDIADriver, change: {env: [{name: SOME_SETTING, value: "1"}]}}
  - wait: 20
  - edit-spec: {kind: NVIDIADriver, change: {upgradePolicy: {autoUpgrade: false}}}
  - heal: block-drain
  - wait: 20
