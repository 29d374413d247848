# The demo's policy. The audit chain and the memory tree run with their defaults.
eco-permission-gate:
  mode: ask
  nonInteractive: true  # no one is there to ask, so an ask is denied
  rules:
    - match: {params: {command: "rm -rf*"}}
      action: deny
      reason: Move it to the trash instead.
