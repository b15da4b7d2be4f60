"""`bridgespec record`: stand in for a bridge, and write down both of its pipes."""
