# A policy for a server that is proxied as `notes`. Any tool that is not named here is L3, and asks.
eco-permission-gate:
  riskOverrides:
    mcp__notes__read_*: L1
  rules:
    - match: {tools: [mcp__notes__delete_note], params: {title: "tax*"}}
      action: deny
      reason: Tax records are kept for ten years.
