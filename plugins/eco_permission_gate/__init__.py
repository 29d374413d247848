name = "eco-permission-gate"
