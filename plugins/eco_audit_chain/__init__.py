name = "eco-audit-chain"
