"""A host app: two tools of its own behind the gate, the audit chain and the memory tree.

Run it with `python examples/host_app.py`. On a terminal it asks about the order; elsewhere that is denied.
"""

from tempfile import TemporaryDirectory

from eco_host import Host, terminal_approver

CONFIG = {
    "eco-permission-gate": {
        "rules": [
            {"match": {"params": {"item": "gold*"}}, "action": "deny", "reason": "We do not trade in gold."},
        ],
    },
}

# What a model might ask for, having been shown `host.tool_schemas()`.
CALLS = [
    ("get_price", {"item": "tea"}),
    ("submit_order", {"item": "tea", "count": "two"}),
    ("submit_order", {"item": "tea", "count": 2}),
    ("submit_order", {"item": "gold bar"}),
]


def get_price(item: str) -> float:
    """The price of one item."""
    return {"tea": 3.5}[item]


async def submit_order(item: str, count: int = 1) -> str:
    """Order an item from the shop."""
    return f"ordered {count} x {item}"


# A real app leaves `home` out, and keeps its state in ECO_HOME.
with TemporaryDirectory() as home, Host(config=CONFIG, approver=terminal_approver, home=home) as host:
    host.tool(get_price, level="L1")
    host.tool(submit_order, level="L4")

    for tool, args in CALLS:
        result = host.call(tool, args)
        print(tool, args, "->", result.value if result.ok else f"{result.error.code}: {result.error}")

    for hit in host.ctx.get("ecoMemory").search("gold"):
        print("remembered:", hit.node.content)
    print("chain verified:", host.ctx.get("ecoAudit").verify()["ok"])
