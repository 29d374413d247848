# With no rule, a tool's name gives its level: get_weather is allowed, and submit_order is asked about.
eco-permission-gate:
  rules:
    - match: {tools: [submit_order], params: {item: gold}}
      action: deny
      reason: Gold is not in the budget.
