# eco-host's config: one section for each plugin. A line that is commented out shows an example.
# A relative path starts at this file. `enabled: false` in a section switches its plugin off.
# Try a change with:  eco-host check shell command='git push'

eco-permission-gate:
  # L1 reads and L2 writes in the workspace are allowed, and so are read-only shell commands.
  mode: ask          # any other L3 call, such as a command that runs code: auto, ask or deny
  l4Mode: ask        # an L4 call, which acts on an outside service: ask or deny
  # nonInteractive: true          # deny instead of asking
  # autoReload: true              # pick up edits to this file at the next call
  # workspace: ~/project          # default: the current folder
  # safeZones: [/tmp]             # more folders in which writing is allowed
  # policyFile: PERMISSION.md
  # riskOverrides: {web_search: L1}
  # l3Whitelist: [pytest, npm test]

  # The first rule that matches wins, so put denials first. Only * is special in a pattern.
  rules:
    - match: {params: {command: ["git push --force*"]}}
      action: deny
      reason: Do not rewrite published history.
      examples:
        match: [git push -f origin main]
        notMatch: [git push origin main]
    # - match: {paths: ["secrets/*"]}
    #   action: deny

eco-audit-chain:
  # auditDir: audit
  # durability: process           # do not wait for the disk after each record

eco-memory-tree:
  # obsidianVault: ~/Notes/Agent
