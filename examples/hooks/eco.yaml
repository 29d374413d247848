# A policy for a coding agent. Its rules name no tool, so they hold for every agent's shell and editor.
eco-permission-gate:
  l3Whitelist: [pytest]
  rules:
    - match: {params: {command: "git push --force*"}}
      action: deny
      reason: Do not rewrite published history.
    - match: {paths: ["migrations/*"]}
      action: ask
      reason: Migrations are reviewed first.
