"""From a panel to what models read. Every feature of an origin comes from that origin's past."""
